//! Unsigned integers in as few bits as the largest needs, in FastLanes blocks of 1,024.

use std::ops::RangeInclusive;

use bytemuck::Pod;
use bytes::{Buf, BufMut};
use fastlanes::BitPacking;
use num_traits::{AsPrimitive, WrappingSub};

use super::mask::{mark, set_range};
use crate::selection::empty_mask;
use crate::wire::{ensure, get_vec, put_slice};
use crate::{Mask, Result, Selection};

const BLOCK: usize = 1024;
/// Up to this many values are picked out of a block one by one, faster than unpacking it.
const FEW_ROWS: usize = 16;
/// Up to this many ranges are each compared with every value, faster than looking values up.
const FEW_RANGES: usize = 6;
/// The widest codes that are looked up in a table with a bit for each.
const TABLE_WIDTH: usize = 20;

/// An integer type that values are unpacked into. The narrowest that fits is the fastest.
trait Lane: BitPacking + Pod + WrappingSub + Into<u64> {
    fn truncate(value: u64) -> Self;
}

impl<L: BitPacking + Pod + WrappingSub + Into<u64>> Lane for L
where
    u64: AsPrimitive<L>,
{
    #[inline(always)]
    fn truncate(value: u64) -> Self {
        value.as_()
    }
}

macro_rules! with_lane {
    ($width:expr, $lane:ident => $body:expr) => {
        match $width {
            ..=8 => {
                type $lane = u8;
                $body
            }
            9..=16 => {
                type $lane = u16;
                $body
            }
            17..=32 => {
                type $lane = u32;
                $body
            }
            _ => {
                type $lane = u64;
                $body
            }
        }
    };
}

/// Invariant: `width` is in `1..=64`, and `words` holds `len.div_ceil(BLOCK)` blocks of
/// `BLOCK * width` bits.
#[derive(Debug)]
pub(crate) struct Packed {
    len: usize,
    width: usize,
    words: Vec<u64>,
}

impl Packed {
    /// The bits that each value takes when the largest is `max`.
    pub(crate) fn width_for(max: u64) -> usize {
        (max | 1).ilog2() as usize + 1
    }

    fn word_count(len: usize, width: usize) -> usize {
        len.div_ceil(BLOCK) * (BLOCK / 64) * width
    }

    pub(crate) fn size_for(len: usize, max: u64) -> usize {
        8 * Self::word_count(len, Self::width_for(max))
    }

    pub(crate) fn new<V: Copy + Into<u64>>(values: &[V], max: u64) -> Self {
        let (len, width) = (values.len(), Self::width_for(max));
        let mut words = vec![0; Self::word_count(len, width)];
        for (values, words) in values.chunks(BLOCK).zip(words.chunks_mut(BLOCK / 64 * width)) {
            with_lane!(width, L => {
                let mut block = [0; BLOCK];
                block.iter_mut().zip(values).for_each(|(lane, &value)| *lane = L::truncate(value.into()));
                // SAFETY: the input has 1,024 values and the output 1,024 × `width` bits.
                unsafe { L::unchecked_pack(width, &block, bytemuck::cast_slice_mut(words)) }
            });
        }
        Self { len, width, words }
    }

    pub(crate) fn memory_size(&self) -> usize {
        8 * self.words.capacity()
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.put_u8(self.width as u8);
        put_slice(out, &self.words);
    }

    pub(crate) fn read(input: &mut &[u8], len: usize) -> Result<Self> {
        let width = usize::from(input.try_get_u8()?);
        let words = get_vec(input)?;
        let whole = (1..=64).contains(&width) && words.len() == Self::word_count(len, width);
        ensure(whole, "its packed values have the wrong size")?;
        Ok(Self { len, width, words })
    }

    /// The selected values, each passed through `map`.
    pub(crate) fn gather<T>(&self, selection: &Selection, map: impl Fn(u64) -> T) -> Vec<T> {
        with_lane!(self.width, L => gather::<L, _, _>(self, selection, map))
    }

    /// Marks the selected rows whose value is in one of `ranges`, which are ascending. The bits of
    /// other rows mean nothing.
    pub(crate) fn matching(&self, ranges: &[RangeInclusive<u64>], selection: &Selection) -> Mask {
        with_lane!(self.width, L => self.matching_in::<L>(ranges, selection))
    }

    fn matching_in<L: Lane>(&self, ranges: &[RangeInclusive<u64>], selection: &Selection) -> Mask {
        if ranges.len() <= FEW_RANGES {
            self.mark_blocks(selection, |values: &[L], mask| {
                for range in ranges {
                    let start = L::truncate(*range.start());
                    let span = L::truncate(range.end() - range.start());
                    mark(values, mask, |value| value.wrapping_sub(&start) <= span);
                }
            })
        } else if self.width <= TABLE_WIDTH {
            let mut table = empty_mask(1 << self.width);
            for range in ranges {
                set_range(&mut table, *range.start() as usize, *range.end() as usize + 1);
            }
            let last = table.len() - 1;
            let table = &table[..=last];
            self.mark_blocks(selection, |values: &[L], mask| {
                mark(values, mask, move |value| {
                    let value: u64 = value.into();
                    table[(value / 64) as usize & last] >> (value % 64) & 1 == 1
                });
            })
        } else {
            self.mark_blocks(selection, |values: &[L], mask| {
                mark(values, mask, |value| in_ranges(ranges, value.into()));
            })
        }
    }

    fn mark_blocks<L: Lane>(&self, selection: &Selection, mark: impl Fn(&[L], &mut [u64])) -> Mask {
        let mut mask = empty_mask(self.len);
        let mut buffer = [L::zero(); BLOCK];
        let wanted = selection.mask().chunks(BLOCK / 64);
        for (block, (mask, wanted)) in mask.chunks_mut(BLOCK / 64).zip(wanted).enumerate() {
            if wanted.iter().any(|&word| word != 0) {
                self.unpack(block, &mut buffer);
                mark(&buffer, mask);
            }
        }
        mask
    }

    fn block<L: Lane>(&self, block: usize) -> &[L] {
        let words = BLOCK / 64 * self.width;
        bytemuck::cast_slice(&self.words[block * words..][..words])
    }

    #[inline(always)]
    fn unpack<L: Lane>(&self, block: usize, out: &mut [L; BLOCK]) {
        // SAFETY: a block has 1,024 × `width` bits, and the output 1,024 values.
        unsafe { L::unchecked_unpack(self.width, self.block(block), out) }
    }

    fn get<L: Lane>(&self, row: usize) -> L {
        // SAFETY: a block has 1,024 × `width` bits.
        unsafe { L::unchecked_unpack_single(self.width, self.block(row / BLOCK), row % BLOCK) }
    }
}

pub(crate) fn in_ranges(ranges: &[RangeInclusive<u64>], value: u64) -> bool {
    let next = ranges.partition_point(|range| *range.end() < value);
    ranges.get(next).is_some_and(|range| *range.start() <= value)
}

vectorised! {
    fn gather<L: Lane, T, F: Fn(u64) -> T>(packed: &Packed, selection: &Selection, map: F) -> Vec<T> {
        let mut out = Vec::with_capacity(selection.count());
        let mut buffer = [L::zero(); BLOCK];
        if selection.is_all() {
            for start in (0..packed.len).step_by(BLOCK) {
                packed.unpack(start / BLOCK, &mut buffer);
                let values = &buffer[..BLOCK.min(packed.len - start)];
                out.extend(values.iter().map(|&value| map(value.into())));
            }
            return out;
        }
        let mut rest = selection.rows();
        for (block, words) in selection.mask().chunks(BLOCK / 64).enumerate() {
            let rows;
            (rows, rest) = rest.split_at(words.iter().map(|word| word.count_ones() as usize).sum());
            if rows.len() <= FEW_ROWS {
                out.extend(rows.iter().map(|&row| map(packed.get::<L>(row as usize).into())));
            } else {
                packed.unpack(block, &mut buffer);
                out.extend(rows.iter().map(|&row| map(buffer[row as usize % BLOCK].into())));
            }
        }
        out
    }
}
