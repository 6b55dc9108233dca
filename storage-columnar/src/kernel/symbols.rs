//! FSST: text as one-byte codes for symbols of up to eight bytes.

use fsst::{Compressor, Decompressor, ESCAPE_CODE, Symbol};

use crate::Result;
use crate::wire::{ensure, get_bytes, get_vec, put_slice};

/// Room beyond the text, so that even its last piece may have several codes.
const SPARE: usize = 128;

/// Invariant: no length is above 8.
#[derive(Debug)]
pub(crate) struct Symbols {
    symbols: [Symbol; 255],
    lengths: [u8; 255],
}

/// Compresses each string. Returns the codes of all, end to end, and how many each took.
pub(crate) fn compress(
    compressor: &Compressor,
    strings: &[&[u8]],
    size: usize,
) -> (Vec<u8>, Vec<u32>) {
    let mut codes = Vec::with_capacity(size / 2);
    let lengths = strings.iter().map(|string| {
        codes.reserve(2 * string.len() + 8);
        // SAFETY: there is room for the worst case, an escape before every byte.
        let written = unsafe { compressor.compress_into(string, codes.spare_capacity_mut()) };
        // SAFETY: that many bytes were just initialised.
        unsafe { codes.set_len(codes.len() + written) };
        written as u32
    });
    let lengths = lengths.collect();
    (codes, lengths)
}

impl Symbols {
    pub(crate) fn of(compressor: &Compressor) -> Self {
        Self::new(compressor.symbol_table().iter().copied(), compressor.symbol_lengths())
    }

    fn new(symbols: impl Iterator<Item = Symbol>, lengths: &[u8]) -> Self {
        let mut table = Self { symbols: [Symbol::ZERO; 255], lengths: [0; 255] };
        table.symbols.iter_mut().zip(symbols).for_each(|(slot, symbol)| *slot = symbol);
        table.lengths.iter_mut().zip(lengths).for_each(|(slot, &length)| *slot = length);
        table
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        put_slice(out, &self.symbols.map(Symbol::to_u64));
        put_slice(out, &self.lengths);
    }

    pub(crate) fn read(input: &mut &[u8]) -> Result<Self> {
        let symbols = get_vec::<u64>(input)?.into_iter();
        let lengths = get_bytes(input)?;
        ensure(lengths.iter().all(|&length| length <= 8), "a symbol is too long")?;
        Ok(Self::new(symbols.map(|symbol| Symbol::from_slice(&symbol.to_le_bytes())), lengths))
    }

    /// The `size` bytes that `codes` stand for.
    ///
    /// The decompressor panics if it runs out of room or ends on an escape. So it is given pieces
    /// that do neither, whatever the codes are.
    pub(crate) fn decompress(&self, mut codes: &[u8], size: usize) -> Result<Vec<u8>> {
        ensure(size <= 8 * codes.len(), "its text has the wrong size")?;
        let mut text = Vec::with_capacity(size + SPARE);
        let decompressor = Decompressor::new(&self.symbols, &self.lengths);
        while !codes.is_empty() && text.len() <= size {
            let fitting = &codes[..codes.len().min((text.capacity() - text.len()) / 8)];
            // In a run of escapes, every second one is the byte that the one before announces.
            let escapes = fitting.iter().rev().take_while(|&&code| code == ESCAPE_CODE).count();
            let (piece, rest) = codes.split_at(fitting.len() - escapes % 2);
            ensure(!piece.is_empty(), "its text ends in an escape")?;
            let written = decompressor.decompress_into(piece, text.spare_capacity_mut());
            // SAFETY: that many more bytes were just initialised.
            unsafe { text.set_len(text.len() + written) };
            codes = rest;
        }
        ensure(text.len() == size, "its text has the wrong size")?;
        Ok(text)
    }

    /// The search for a needle, which must not be empty.
    ///
    /// Either one symbol holds the needle, or one ends with its first `n` bytes and the next goes on
    /// from there. Each such `n` is a class of pairs of codes, and no text is decompressed.
    pub(crate) fn search(&self, needle: &[u8]) -> Search {
        let [mut first, mut second] = [[0u8; 256]; 2];
        let bytes = self.symbols.map(|symbol| symbol.to_u64().to_le_bytes());
        let symbols = bytes.iter().zip(self.lengths).map(|(bytes, length)| &bytes[..length.into()]);
        let symbols = symbols.enumerate().filter(|(_, symbol)| !symbol.is_empty());
        // A byte that has no symbol of its own can follow an escape, where it looks like a code.
        let is_escaped = |byte: u8| !symbols.clone().any(|(_, symbol)| symbol == [byte]);
        let escaped = is_escaped(needle[0]).then(|| (usize::from(needle[0]), &needle[..1]));
        for (code, symbol) in symbols.clone().chain(escaped) {
            for cut in 1..needle.len().min(9) {
                let (head, tail) = needle.split_at(cut);
                let ends_head = symbol.iter().rev().take(cut).eq(head.iter().rev());
                let begins_tail = symbol.iter().zip(tail).all(|(a, b)| a == b);
                first[code] |= u8::from(ends_head) << (cut % 8);
                second[code] |= u8::from(begins_tail) << (cut % 8);
            }
            // A needle that fits in a symbol has no eighth cut, so that class is free.
            first[code] |=
                u8::from(symbol.windows(needle.len()).any(|part| part.iter().eq(needle)));
        }
        for cut in (1..needle.len().min(9)).filter(|&cut| is_escaped(needle[cut])) {
            second[usize::from(ESCAPE_CODE)] |= 1 << (cut % 8);
        }
        second.iter_mut().for_each(|classes| *classes |= u8::from(needle.len() <= 8));
        Search([first, second])
    }
}

pub(crate) struct Search([[u8; 256]; 2]);

impl Search {
    /// The places among `codes`, ascending, at which the needle may begin.
    pub(crate) fn places(&self, codes: &[u8]) -> Vec<u32> {
        let mut found = Vec::new();
        super::arch::find_pairs(codes, &self.0, &mut found);
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// Code `n` stands for `n % 9` bytes of `n`.
    fn spelt(mut codes: &[u8]) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        while let Some(&code) = codes.split_off_first() {
            match code {
                ESCAPE_CODE => text.push(*codes.split_off_first()?),
                _ => text.extend(vec![code; usize::from(code % 9)]),
            }
        }
        Some(text)
    }

    proptest! {
        #[test]
        fn any_codes_give_their_text_or_an_error(
            codes in vec(prop_oneof![Just(ESCAPE_CODE), any::<u8>()], 0..2000),
            claimed in proptest::option::of(0..6000usize),
        ) {
            let symbols = (0..255).map(|code| Symbol::from_slice(&[code; 8]));
            let symbols = Symbols::new(symbols, &Vec::from_iter((0..255).map(|code| code % 9)));
            let text = spelt(&codes);
            let size = claimed.or(text.as_ref().map(Vec::len)).unwrap_or(codes.len());
            let found = symbols.decompress(&codes, size).ok();
            prop_assert_eq!(found, text.filter(|text| text.len() == size));
        }
    }
}
