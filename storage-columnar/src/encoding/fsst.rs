//! Strings that seldom repeat, compressed one by one so that each can be read alone.

use std::cmp::min_by_key;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use fsst::Compressor;

use super::text::{Compressed, TEXT_SIZES};
use super::{ColumnEncoding, EncodedColumn};
use crate::codes::Codes;
use crate::kernel::symbols::{Symbols, compress};
use crate::selection::empty_mask;
use crate::strings::Joined;
use crate::wire::{ensure, get_vec, put_slice};
use crate::{Mask, Result, Selection, strings};

/// Symbols are learnt again once they compress this much worse than they first did.
const DRIFT: f64 = 1.1;
/// If a needle may begin in more than one row in this many, one of its ends may be searched for.
const COMMON_SHARE: usize = 16;
/// The lengths of those ends.
const ENDS: [usize; 2] = [3, 6];
/// One code in this many is searched to choose among them.
const TRIED_SHARE: usize = 32;

/// Learning symbols costs more than using them, so each column has an `Fsst` that keeps its last.
#[derive(Default)]
pub(crate) struct Fsst {
    learnt: Mutex<Option<Learnt>>,
}

struct Learnt {
    compressor: Compressor,
    ratio: f64,
}

impl fmt::Debug for Fsst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fsst")
    }
}

impl ColumnEncoding for Fsst {
    fn id(&self) -> &'static str {
        "fsst"
    }

    fn encode(&self, array: &ArrayRef) -> Result<Option<Box<dyn EncodedColumn>>> {
        let Some(strings) = strings::of(array) else { return Ok(None) };
        let size: usize = strings.iter().map(|string| string.len()).sum();
        if !TEXT_SIZES.contains(&size) {
            return Ok(None);
        }
        let ratio = |codes: &[u8]| codes.len() as f64 / size as f64;
        let mut last = self.learnt.lock().unwrap_or_else(PoisonError::into_inner);
        let reused =
            last.take().map(|learnt| (compress(&learnt.compressor, &strings, size), learnt));
        let reused = reused.filter(|((codes, _), learnt)| ratio(codes) <= learnt.ratio * DRIFT);
        let ((codes, code_counts), learnt) = reused.unwrap_or_else(|| {
            let compressor = Compressor::train(&strings);
            let compressed = compress(&compressor, &strings, size);
            let ratio = ratio(&compressed.0);
            (compressed, Learnt { compressor, ratio })
        });
        let symbols = Symbols::of(&last.insert(learnt).compressor);
        if codes.len() > size {
            return Ok(None);
        }
        // A copy, because an allocator may shrink a vector in name only.
        let codes = codes.clone();
        let lengths: Vec<_> = strings.iter().map(|string| string.len() as u32).collect();
        let (code_counts, lengths) = (Codes::new(&code_counts), Codes::new(&lengths));
        Ok(Some(Text { symbols, codes, code_counts, lengths }.into_column(array.data_type())))
    }

    fn read(
        &self,
        mut bytes: &[u8],
        data_type: &DataType,
        len: usize,
    ) -> Result<Box<dyn EncodedColumn>> {
        let input = &mut bytes;
        let (symbols, codes) = (Symbols::read(input)?, get_vec(input)?);
        let (code_counts, lengths) = (Codes::read(input, len)?, Codes::read(input, len)?);
        let end = code_counts.starts(&Selection::all(len))?[len];
        ensure(end as usize == codes.len(), "its strings do not cover its codes")?;
        Ok(Text { symbols, codes, code_counts, lengths }.into_column(data_type))
    }
}

#[derive(Debug)]
struct Text {
    symbols: Symbols,
    /// The codes of all rows, end to end.
    codes: Vec<u8>,
    code_counts: Codes,
    /// Each row's length in bytes, which lets many rows be decompressed in one go.
    lengths: Codes,
}

impl Text {
    fn code_starts(&self, selection: &Selection) -> Result<Vec<u32>> {
        self.code_counts.starts(&Selection::all(selection.chunk_len()))
    }

    fn selected_codes(&self, selection: &Selection, starts: &[u32]) -> Vec<u8> {
        const STRIDE: usize = 32;
        let mut codes = Vec::with_capacity(
            self.codes.len() / selection.chunk_len() * selection.count() + STRIDE,
        );
        for &row in selection.rows() {
            let (start, end) = (starts[row as usize] as usize, starts[row as usize + 1] as usize);
            match self.codes[start..].first_chunk::<STRIDE>() {
                // A copy of fixed size needs no call and no branch on the length.
                Some(padded) if end - start <= STRIDE => {
                    codes.extend_from_slice(padded);
                    codes.truncate(codes.len() - STRIDE + (end - start));
                }
                _ => codes.extend_from_slice(&self.codes[start..end]),
            }
        }
        codes
    }

    /// The rows that have these places among the codes.
    fn rows_at(places: Vec<u32>, starts: &[u32]) -> Mask {
        const STRIDE: usize = 32;
        let mut rows = empty_mask(starts.len() - 1);
        let mut row = 0;
        for place in places {
            // Counting the rows passed, many at a time, has no branch to guess wrong.
            while let Some(ends) = starts[row + 1..].first_chunk::<STRIDE>() {
                let passed =
                    ends.iter().map(|&end| u32::from(end as i32 <= place as i32)).sum::<u32>()
                        as usize;
                row += passed;
                if passed < STRIDE {
                    break;
                }
            }
            while starts[row + 1] <= place {
                row += 1;
            }
            rows[row / 64] |= 1 << (row % 64);
        }
        rows
    }
}

impl Compressed for Text {
    fn heap_size(&self) -> usize {
        self.codes.capacity() + self.code_counts.memory_size() + self.lengths.memory_size()
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.symbols.write(out);
        put_slice(out, &self.codes);
        self.code_counts.write(out);
        self.lengths.write(out);
    }

    fn decompress(&self, selection: &Selection) -> Result<Joined> {
        let starts = self.lengths.starts(selection)?;
        let size = starts[selection.count()] as usize;
        let bytes = if selection.is_all() {
            self.symbols.decompress(&self.codes, size)?
        } else {
            let codes = self.selected_codes(selection, &self.code_starts(selection)?);
            self.symbols.decompress(&codes, size)?
        };
        Ok(Joined { starts, bytes })
    }

    fn search(&self, needle: &[u8], selection: &mut Selection) -> Result<bool> {
        let tried = |piece| {
            let search = self.symbols.search(piece);
            (search.places(&self.codes[..self.codes.len() / TRIED_SHARE]).len(), search)
        };
        let mut best = tried(needle);
        for end in ENDS.into_iter().filter(|&end| end < needle.len()) {
            if best.0 * TRIED_SHARE * COMMON_SHARE > selection.chunk_len() {
                best = min_by_key(best, tried(&needle[needle.len() - end..]), |(found, _)| *found);
            }
        }
        let places = best.1.places(&self.codes);
        match places.is_empty() {
            true => selection.clear(),
            false => selection.retain(&Self::rows_at(places, &self.code_starts(selection)?)),
        }
        Ok(false)
    }
}
