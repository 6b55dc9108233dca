//! Unsigned integers in as few bits as the largest needs, in FastLanes blocks of 1,024.

use std::convert::identity;
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;

use bytemuck::Pod;
use bytes::{Buf, BufMut};
use fastlanes::BitPacking;
use num_traits::AsPrimitive;

use super::arch::prefetch;
use super::mask::{Lookup, mark, mark_each, set_range};
use crate::selection::empty_mask;
use crate::wire::{ensure, get_vec, put_slice};
use crate::{Result, Selection};

const BLOCK: usize = 1024;
/// Up to this many values are picked out of a block one by one, faster than unpacking it.
const FEW_ROWS: usize = 32;
/// With at most one row in this many selected, only those are looked up.
const PICKED_SHARE: usize = 8;
/// Up to this many ranges are each compared with every value, faster than looking values up.
const FEW_RANGES: usize = 6;
/// The widest codes that are looked up in a table with a bit for each.
const TABLE_WIDTH: usize = 20;

/// An integer type that values are unpacked into. The narrowest that fits is the fastest.
trait Lane: BitPacking + Pod + Into<u64> {
    fn truncate(value: u64) -> Self;
}

impl<L: BitPacking + Pod + Into<u64>> Lane for L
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

    /// Keeps the rows whose value is in one of `ranges`, which are ascending.
    pub(crate) fn retain_ranges(&self, ranges: &[RangeInclusive<u64>], selection: &mut Selection) {
        if ranges.len() <= FEW_RANGES {
            with_lane!(self.width, L => self.retain_by_blocks(selection, |values: &[L], mask| {
                for range in ranges {
                    let start = L::truncate(*range.start());
                    match L::truncate(range.end() - range.start()) {
                        0 => mark(values, mask, move |value| value == start),
                        span => mark(values, mask, move |value| value.wrapping_sub(start) <= span),
                    }
                }
            }));
        } else if self.width <= TABLE_WIDTH {
            let mut table = empty_mask(1 << self.width);
            for range in ranges {
                set_range(&mut table, *range.start() as usize, *range.end() as usize + 1);
            }
            self.retain_looked_up(Lookup::new(&table), selection);
        } else {
            self.retain(|value| in_ranges(ranges, value), selection);
        }
    }

    /// Keeps the rows whose value passes.
    pub(crate) fn retain(&self, passes: impl Fn(u64) -> bool, selection: &mut Selection) {
        let mut verdicts = empty_mask(selection.count());
        mark_each(&self.gather(selection, identity), &mut verdicts, passes);
        selection.retain_selected(&verdicts);
    }

    pub(crate) fn retain_looked_up(&self, lookup: Lookup, selection: &mut Selection) {
        if selection.count() * PICKED_SHARE <= self.len {
            return self.retain(move |value| lookup.passes(value), selection);
        }
        with_lane!(self.width, L => self.retain_by_blocks(selection, |values: &[L], mask| {
            lookup.mark(values, mask, Into::into);
        }));
    }

    fn retain_by_blocks<L: Lane>(
        &self,
        selection: &mut Selection,
        mark: impl Fn(&[L], &mut [u64]),
    ) {
        let mut mask = empty_mask(self.len);
        let mut buffer = [L::zero(); BLOCK];
        let wanted = selection.mask().chunks(BLOCK / 64);
        for (block, (mask, wanted)) in mask.chunks_mut(BLOCK / 64).zip(wanted).enumerate() {
            if wanted.iter().any(|&word| word != 0) {
                self.unpack(block, &mut buffer);
                mark(&buffer[..BLOCK.min(self.len - block * BLOCK)], mask);
            }
        }
        selection.retain(&mask);
    }

    /// Unpacking strides through a block, which the processor's own prefetching does not follow.
    #[inline(always)]
    fn prefetch_after(&self, block: usize) {
        let words = BLOCK / 64 * self.width;
        let start = if block == 0 { 0 } else { (block + 1) * words };
        let end = self.words.len().min((block + 2) * words);
        prefetch(self.words.get(start..end).unwrap_or_default());
    }

    fn block<L: Lane>(&self, block: usize) -> &[L] {
        let words = BLOCK / 64 * self.width;
        bytemuck::cast_slice(&self.words[block * words..][..words])
    }

    #[inline(always)]
    fn unpack<L: Lane>(&self, block: usize, out: &mut [L; BLOCK]) {
        self.prefetch_after(block);
        // SAFETY: a block has 1,024 × `width` bits, and the output 1,024 values.
        unsafe { L::unchecked_unpack(self.width, self.block(block), out) }
    }

    /// The values at these rows of one block.
    #[inline(always)]
    fn pick<'a, L: Lane>(
        &self,
        block: usize,
        rows: &[u32],
        out: &'a mut [MaybeUninit<L>; FEW_ROWS],
    ) -> &'a [L] {
        let mut places = [0; FEW_ROWS];
        places.iter_mut().zip(rows).for_each(|(place, &row)| *place = row as usize % BLOCK);
        let (places, out) = (&places[..rows.len()], &mut out[..rows.len()]);
        // SAFETY: a block has 1,024 × `width` bits, and the call fills all of `out`.
        unsafe {
            L::unchecked_unpack_indices(self.width, self.block(block), places, out);
            out.assume_init_ref()
        }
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
            if rows.is_empty() {
                continue;
            }
            if rows.len() <= FEW_ROWS {
                let mut picked = [MaybeUninit::uninit(); FEW_ROWS];
                out.extend(packed.pick::<L>(block, rows, &mut picked).iter().map(|&value| map(value.into())));
            } else {
                packed.unpack(block, &mut buffer);
                out.extend(rows.iter().map(|&row| map(buffer[row as usize % BLOCK].into())));
            }
        }
        out
    }
}
