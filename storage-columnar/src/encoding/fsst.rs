//! Strings that seldom repeat, compressed one by one so that each can be read alone.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use arrow::array::ArrayRef;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use fsst::Compressor;

use super::{ColumnEncoding, EncodedColumn, boxed, retain_decoded};
use crate::codes::Codes;
use crate::kernel::mask::{mark, window};
use crate::kernel::symbols::{Symbols, compress};
use crate::selection::empty_mask;
use crate::wire::{ensure, get_vec, put_slice};
use crate::{Pattern, Result, Selection, Test, strings};

/// Less text does not pay for its symbols, and more would overflow 32-bit offsets.
const TEXT_SIZES: std::ops::Range<usize> = 4096..1 << 30;
/// Symbols are learnt again once they compress this much worse than they first did.
const DRIFT: f64 = 1.1;
/// Searching all the codes beats decoding the selected rows if at least one row in this many is.
const SEARCHED_SHARE: usize = 4;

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
        let ((mut codes, code_counts), learnt) = reused.unwrap_or_else(|| {
            let compressor = Compressor::train(&strings);
            let compressed = compress(&compressor, &strings, size);
            let ratio = ratio(&compressed.0);
            (compressed, Learnt { compressor, ratio })
        });
        let symbols = Symbols::of(&last.insert(learnt).compressor);
        if codes.len() > size {
            return Ok(None);
        }
        codes.shrink_to_fit();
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

    fn selected_codes(&self, selection: &Selection) -> Vec<u8> {
        const STRIDE: usize = 32;
        let starts = self.code_starts(selection.chunk_len());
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

    /// The selected rows that match. Only those whose codes hold its longest part are decoded.
    fn matching(&self, pattern: &Pattern, selection: &Selection) -> Result<Selection> {
        let len = selection.chunk_len();
        let mut candidates = selection.clone();
        if !pattern.longest_part().is_empty() && selection.count() * SEARCHED_SHARE >= len {
            let found = self.symbols.search(&self.codes, pattern.longest_part());
            let starts = self.code_starts(len);
            let spans: Vec<_> =
                starts.windows(2).map(|span| (span[0], span[1] - span[0])).collect();
            let mut rows = empty_mask(len);
            mark(&spans, &mut rows, |(start, count)| {
                let any = |from: u32| {
                    window(&found, (start + from) as usize).trailing_zeros()
                        < (count - from).min(64)
                };
                any(0) || count > 64 && (64..count).step_by(64).any(any)
            });
            candidates.retain(&rows);
        }
        let (offsets, text) = self.decompress(&candidates)?;
        let strings: Vec<_> =
            offsets.windows(2).map(|span| &text[span[0] as usize..span[1] as usize]).collect();
        let mut verdicts = empty_mask(strings.len());
        mark(&strings, &mut verdicts, |string| pattern.matches(string));
        candidates.retain_selected(&verdicts);
        Ok(candidates)
    }

    fn decompress(&self, selection: &Selection) -> Result<(OffsetBuffer<i32>, Vec<u8>)> {
        let offsets =
            OffsetBuffer::from_lengths(self.lengths.gather(selection, |length| length as usize));
        let size = offsets[offsets.len() - 1] as usize;
        let text = match selection.is_all() {
            true => self.symbols.decompress(&self.codes, size)?,
            false => self.symbols.decompress(&self.selected_codes(selection), size)?,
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
        let (offsets, text) = self.decompress(selection)?;
        strings::build(&self.data_type, offsets, text, nulls)
    }

    fn retain(&self, test: &Test, selection: &mut Selection) -> Result<()> {
        match test {
            Test::Like(pattern) if self.data_type.is_string() => {
                *selection = self.matching(pattern, selection)?
            }
            Test::NotLike(pattern) if self.data_type.is_string() => {
                selection.remove(self.matching(pattern, selection)?.mask());
            }
            _ => retain_decoded(self, test, selection)?,
        }
        Ok(())
    }
}
