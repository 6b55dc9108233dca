//! Strings that seldom repeat, compressed one by one so that each can be read alone.

use std::cell::LazyCell;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use arrow::array::ArrayRef;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use fsst::Compressor;

use super::{ColumnEncoding, EncodedColumn, boxed};
use crate::codes::Codes;

use crate::kernel::symbols::{Symbols, compress};
use crate::selection::empty_mask;
use crate::wire::{ensure, get_vec, put_slice};
use crate::{Mask, Result, Selection, Test, strings};

/// Less text does not pay for its symbols, and more would overflow 32-bit offsets.
const TEXT_SIZES: std::ops::Range<usize> = 4096..1 << 30;
/// Symbols are learnt again once they compress this much worse than they first did.
const DRIFT: f64 = 1.1;
/// Searching all the codes beats decoding the selected rows if at least one row in this many is.
const SEARCHED_SHARE: usize = 16;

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
        Ok(Some(boxed(Text {
            data_type: array.data_type().clone(),
            symbols,
            codes,
            code_counts,
            lengths,
        })))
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
        let text = Text { data_type: data_type.clone(), symbols, codes, code_counts, lengths };
        let starts = text.code_starts(len);
        let whole = starts.is_sorted() && starts.last() == Some(&(text.codes.len() as u32));
        ensure(whole, "its strings do not cover its codes")?;
        Ok(boxed(text))
    }
}

#[derive(Debug)]
struct Text {
    data_type: DataType,
    symbols: Symbols,
    /// The codes of all rows, end to end.
    codes: Vec<u8>,
    code_counts: Codes,
    /// Each row's length in bytes, which lets many rows be decompressed in one go.
    lengths: Codes,
}

impl Text {
    /// Where each row's codes start, and where the last's end.
    fn code_starts(&self, len: usize) -> Vec<u32> {
        let counts = self.code_counts.gather(&Selection::all(len), |count| count as u32);
        let mut starts = Vec::with_capacity(len + 1);
        let mut end = 0u32;
        starts.push(end);
        starts.extend(counts.iter().map(|&count| {
            end = end.wrapping_add(count);
            end
        }));
        starts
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

    /// The rows that may hold `needle`.
    fn candidates(&self, needle: &[u8], starts: &[u32]) -> Mask {
        const STRIDE: usize = 32;
        let mut rows = empty_mask(starts.len() - 1);
        let mut row = 0;
        for place in self.symbols.search(&self.codes, needle) {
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

    fn decompress(
        &self,
        selection: &Selection,
        starts: &LazyCell<Vec<u32>, impl FnOnce() -> Vec<u32>>,
    ) -> Result<(OffsetBuffer<i32>, Vec<u8>)> {
        let offsets =
            OffsetBuffer::from_lengths(self.lengths.gather(selection, |length| length as usize));
        let size = offsets[offsets.len() - 1] as usize;
        let text = match selection.is_all() {
            true => self.symbols.decompress(&self.codes, size)?,
            false => self.symbols.decompress(&self.selected_codes(selection, starts), size)?,
        };
        Ok((offsets, text))
    }
}

impl EncodedColumn for Text {
    fn heap_size(&self) -> usize {
        self.codes.capacity() + self.code_counts.memory_size() + self.lengths.memory_size()
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        self.symbols.write(out);
        put_slice(out, &self.codes);
        self.code_counts.write(out);
        self.lengths.write(out);
        Ok(())
    }

    fn decode(&self, selection: &Selection, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let starts = LazyCell::new(|| self.code_starts(selection.chunk_len()));
        let (offsets, text) = self.decompress(selection, &starts)?;
        strings::build(&self.data_type, offsets, text, nulls)
    }

    /// Only the rows whose codes may hold the test's telltale text are decompressed.
    fn retain(&self, test: &Test, selection: &mut Selection) -> Result<()> {
        let len = selection.chunk_len();
        let starts = LazyCell::new(|| self.code_starts(len));
        let telltale = test.telltale().filter(|_| selection.count() * SEARCHED_SHARE >= len);
        let mut doubtful = selection.clone();
        if let Some((text, _)) = telltale {
            doubtful.retain(&self.candidates(text, &starts));
        }
        let (offsets, text) = self.decompress(&doubtful, &starts)?;
        let strings = offsets.windows(2).map(|span| &text[span[0] as usize..span[1] as usize]);
        let mut verdicts = test.evaluate_strings(&Vec::from_iter(strings))?;
        if telltale.is_some_and(|(_, others_pass)| others_pass) {
            verdicts.iter_mut().for_each(|word| *word = !*word);
            doubtful.retain_selected(&verdicts);
            selection.remove(doubtful.mask());
        } else {
            doubtful.retain_selected(&verdicts);
            *selection = doubtful;
        }
        Ok(())
    }
}
