//! The small unsigned integers that encodings turn values into, stored in the smallest of three
//! layouts: constant, run length, or bit-packed.

use std::iter::repeat_n;
use std::ops::RangeInclusive;

use bytes::{Buf, BufMut};

use crate::kernel::fold::{count_runs, reduce};
use crate::kernel::mask::{Lookup, ranks, set_range};
use crate::kernel::packed::{Packed, in_ranges};
use crate::selection::empty_mask;
use crate::wire::{ensure, get_vec, put_slice};
use crate::{ColumnarError, Result, Selection};

/// Shorter runs than this, on average, are slower to read than packed values.
const SHORTEST_RUN: usize = 16;

#[derive(Debug)]
pub(crate) struct Codes {
    max: u64,
    layout: Layout,
}

#[derive(Debug)]
enum Layout {
    /// Every code is `max`.
    Constant,
    /// Run `n` holds `codes[n]` up to, and without, row `ends[n]`.
    Runs {
        codes: Vec<u64>,
        ends: Vec<u32>,
    },
    Packed(Packed),
}

impl Codes {
    pub(crate) fn new<V: Copy + Eq + Into<u64>>(codes: &[V]) -> Self {
        let max = reduce(codes, 0, |max, code| code.into().max(max));
        let runs = count_runs(codes);
        let runs_size = runs * (size_of::<u64>() + size_of::<u32>());
        let layout = if runs == 1 {
            Layout::Constant
        } else if runs * SHORTEST_RUN <= codes.len()
            && runs_size < Packed::size_for(codes.len(), max)
        {
            let (mut values, mut ends) = (Vec::with_capacity(runs), Vec::with_capacity(runs));
            for run in codes.chunk_by(|a, b| a == b) {
                values.push(run[0].into());
                ends.push(ends.last().unwrap_or(&0) + run.len() as u32);
            }
            Layout::Runs { codes: values, ends }
        } else {
            Layout::Packed(Packed::new(codes, max))
        };
        Self { max, layout }
    }

    pub(crate) fn max(&self) -> u64 {
        self.max
    }

    pub(crate) fn memory_size(&self) -> usize {
        match &self.layout {
            Layout::Constant => 0,
            Layout::Runs { codes, ends } => size_of_val(&codes[..]) + size_of_val(&ends[..]),
            Layout::Packed(packed) => packed.memory_size(),
        }
    }

    /// The selected codes, each passed through `map`.
    pub(crate) fn gather<T: Clone>(&self, selection: &Selection, map: impl Fn(u64) -> T) -> Vec<T> {
        match &self.layout {
            Layout::Constant => vec![map(self.max); selection.count()],
            Layout::Runs { codes, ends } if selection.count() < codes.len() => {
                let code = |&row: &u32| map(codes[ends.partition_point(|&end| end <= row)]);
                selection.rows().iter().map(code).collect()
            }
            Layout::Runs { codes, ends } => {
                let mut out = Vec::with_capacity(selection.count());
                for (&code, selected) in codes.iter().zip(ranks(selection.mask(), ends)) {
                    out.extend(repeat_n(map(code), selected as usize - out.len()));
                }
                out
            }
            Layout::Packed(packed) => packed.gather(selection, map),
        }
    }

    /// Taking the selected codes for lengths: where each starts, and where the last ends.
    pub(crate) fn starts(&self, selection: &Selection) -> Result<Vec<u32>> {
        let lengths = self.gather(selection, |length| length as u32);
        let (mut starts, mut end) = (Vec::with_capacity(lengths.len() + 1), 0);
        starts.push(0);
        starts.extend(lengths.iter().map(|&length| {
            end += u64::from(length);
            end as u32
        }));
        ensure(end.max(self.max) <= i32::MAX as u64, "its lengths are too large")?;
        Ok(starts)
    }

    /// Keeps the rows whose code is in one of `ranges`, which ascend and end at or below `max`.
    pub(crate) fn retain_ranges(&self, ranges: &[RangeInclusive<u64>], selection: &mut Selection) {
        match &self.layout {
            _ if ranges.is_empty() => selection.clear(),
            _ if ranges[0] == (0..=self.max) => {}
            Layout::Packed(packed) => packed.retain_ranges(ranges, selection),
            _ => self.retain(|code| in_ranges(ranges, code), selection),
        }
    }

    /// Keeps the rows whose code passes.
    pub(crate) fn retain_looked_up(&self, lookup: Lookup, selection: &mut Selection) {
        match &self.layout {
            Layout::Packed(packed) => packed.retain_looked_up(lookup, selection),
            _ => self.retain(|code| lookup.passes(code), selection),
        }
    }

    fn retain(&self, passes: impl Fn(u64) -> bool, selection: &mut Selection) {
        match &self.layout {
            Layout::Constant if passes(self.max) => {}
            Layout::Constant => selection.clear(),
            Layout::Runs { codes, ends } => {
                let mut mask = empty_mask(selection.chunk_len());
                let starts = std::iter::once(&0).chain(ends);
                for ((&code, &start), &end) in codes.iter().zip(starts).zip(ends) {
                    if passes(code) {
                        set_range(&mut mask, start as usize, end as usize);
                    }
                }
                selection.retain(&mask);
            }
            Layout::Packed(packed) => packed.retain(passes, selection),
        }
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.put_u64_le(self.max);
        match &self.layout {
            Layout::Constant => out.put_u8(0),
            Layout::Runs { codes, ends } => {
                out.put_u8(1);
                put_slice(out, codes);
                put_slice(out, ends);
            }
            Layout::Packed(packed) => {
                out.put_u8(2);
                packed.write(out);
            }
        }
    }

    pub(crate) fn read(input: &mut &[u8], len: usize) -> Result<Self> {
        let max = input.try_get_u64_le()?;
        let layout = match input.try_get_u8()? {
            0 => Layout::Constant,
            1 => {
                let (codes, ends) = (get_vec(input)?, get_vec(input)?);
                let whole = codes.len() == ends.len() && ends.last() == Some(&(len as u32));
                ensure(whole && ends.is_sorted(), "its runs do not cover its rows")?;
                ensure(codes.iter().all(|&code| code <= max), "a run's code is too large")?;
                Layout::Runs { codes, ends }
            }
            2 => Layout::Packed(Packed::read(input, len, max)?),
            _ => return Err(ColumnarError::Corrupt("its codes have an unknown layout")),
        };
        Ok(Self { max, layout })
    }
}
