//! FSST: text as one-byte codes for symbols of up to eight bytes.

use fsst::{Compressor, Decompressor, ESCAPE_CODE, Symbol};

use crate::wire::{ensure, get_bytes, get_vec, put_slice};
use crate::{ColumnarError, Mask, Result};

/// The longest needle that fits the search's state beside one more symbol.
const MAX_NEEDLE: usize = 56;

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
    pub(crate) fn decompress(&self, codes: &[u8], size: usize) -> Result<Vec<u8>> {
        let mut text = Vec::with_capacity(size + 8);
        let decompressor = Decompressor::new(&self.symbols, &self.lengths);
        let written = decompressor.decompress_into(codes, text.spare_capacity_mut());
        // SAFETY: that many bytes were just initialised.
        unsafe { text.set_len(written) };
        (written == size)
            .then_some(text)
            .ok_or(ColumnarError::Corrupt("its text has the wrong size"))
    }

    /// Marks each of `codes`, which stand for UTF-8, in which an occurrence of `needle` ends. A long
    /// needle is cut short, so there the marks only say where to look.
    ///
    /// This is shift-or search taking a symbol at a step. Bit `n` of the state is clear while the
    /// text so far ends with the needle's first `n + 1` bytes, and a clear bit moves on past the
    /// needle's end, so that a match in the middle of a symbol is still seen after it.
    pub(crate) fn search(&self, codes: &[u8], needle: &[u8]) -> Mask {
        let needle = &needle[..needle.len().min(MAX_NEEDLE)];
        let mut mismatches = [(1u64 << needle.len()) - 1; 256];
        for (position, &byte) in needle.iter().enumerate() {
            mismatches[usize::from(byte)] &= !(1 << position);
        }
        // The lower half is for codes, and the upper for the literal byte after an escape.
        let mut steps = [Step::default(); 512];
        for ((step, symbol), &length) in steps.iter_mut().zip(&self.symbols).zip(&self.lengths) {
            let bytes = symbol.to_u64().to_le_bytes().into_iter().take(length.into());
            let mismatch = bytes.fold(0, |state, byte| state << 1 | mismatches[usize::from(byte)]);
            *step = Step::new(length.into(), mismatch, needle.len());
        }
        for (step, mismatch) in steps[256..].iter_mut().zip(mismatches) {
            *step = Step::new(1, mismatch, needle.len());
        }
        search(codes, &steps)
    }
}

/// What one code does to the search's state.
#[derive(Clone, Copy, Default)]
struct Step {
    shift: u32,
    mismatch: u64,
    /// The state's bits for matches that end within this code.
    ends: u64,
}

impl Step {
    fn new(shift: u32, mismatch: u64, needle_len: usize) -> Self {
        Self { shift, mismatch, ends: ((1 << shift) - 1) << needle_len.saturating_sub(1) }
    }
}

vectorised! {
    fn search(codes: &[u8], steps: &[Step; 512]) -> Mask {
        let mut found = Vec::with_capacity(codes.len().div_ceil(64));
        let (mut state, mut half) = (u64::MAX, 0);
        for codes in codes.chunks(64) {
            let mut word = 0u64;
            for &code in codes {
                let step = &steps[half | usize::from(code)];
                state = state << step.shift | step.mismatch;
                word = word << 1 | u64::from(!state & step.ends != 0);
                // UTF-8 has no byte 255, so it is never the literal after an escape.
                half = usize::from(code == ESCAPE_CODE) << 8;
            }
            found.push(word.reverse_bits() >> (64 - codes.len()));
        }
        found
    }
}
