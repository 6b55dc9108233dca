//! Unsigned integers in as few bits as the largest needs.
//!
//! They are interleaved as in FastLanes: a line of 64 bytes is cut into lanes, the values are dealt
//! to the lanes in turn, and each lane's bits run on from line to line. So one shift of two lines
//! unpacks a line of values. The `fastlanes` crate is built only for the baseline processor, and
//! pads to 1,024 values.

use std::convert::identity;
use std::ops::RangeInclusive;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use num_traits::{AsPrimitive, PrimInt, WrappingSub};

use super::arch::compress;
use super::mask::{Lookup, mark, mark_each, set_range};
use super::{BLOCK, read_ahead};
use crate::selection::empty_mask;
use crate::wire::{ensure, get_vec, put_slice};
use crate::{Result, Selection};

/// With at most one row in this many selected, each is picked out and no block is unpacked.
const PICKED_SHARE: usize = 24;
/// Up to this many ranges are each compared with every value, faster than looking values up.
const FEW_RANGES: usize = 6;
/// The widest codes that are looked up in a table with a bit for each.
const TABLE_WIDTH: usize = 20;

type Line = [u64; 8];

/// An integer type that values are unpacked into. The narrowest that fits is the fastest.
trait Lane: PrimInt + WrappingSub + Pod + Into<u64> {
    const SIZE: usize = 8 * size_of::<Self>();
    const LANES: usize = size_of::<Line>() / size_of::<Self>();

    fn truncate(value: u64) -> Self;

    /// The bits from `shift` on, running from `self` into `next`.
    #[inline(always)]
    fn funnel(self, next: Self, shift: usize) -> Self {
        self >> shift | next << 1 << (Self::SIZE - 1 - shift)
    }
}

impl<L: PrimInt + WrappingSub + Pod + Into<u64>> Lane for L
where
    u64: AsPrimitive<L>,
{
    #[inline(always)]
    fn truncate(value: u64) -> Self {
        value.as_()
    }
}

#[rustfmt::skip]
macro_rules! with_lane {
    ($width:expr, $lane:ident => $body:expr) => {
        match $width {
            ..=8 => { type $lane = u8; $body }
            9..=16 => { type $lane = u16; $body }
            17..=32 => { type $lane = u32; $body }
            _ => { type $lane = u64; $body }
        }
    };
}

#[derive(Debug)]
pub(crate) struct Packed {
    len: usize,
    /// No value is read as more, whatever the bits say.
    max: u64,
    lines: Vec<Line>,
}

/// The bits that each value takes when the largest is `max`.
fn width_for(max: u64) -> usize {
    (max | 1).ilog2() as usize + 1
}

/// With one to spare, so that the last has a next.
fn line_count(len: usize, max: u64) -> usize {
    let width = width_for(max);
    with_lane!(width, L => (len.div_ceil(L::LANES) * width).div_ceil(L::SIZE) + 1)
}

impl Packed {
    pub(crate) fn size_for(len: usize, max: u64) -> usize {
        size_of::<Line>() * line_count(len, max)
    }

    pub(crate) fn new<V: Copy + Into<u64>>(values: &[V], max: u64) -> Self {
        let mut lines = vec![Line::default(); line_count(values.len(), max)];
        with_lane!(width_for(max), L => pack::<L, V>(values, width_for(max), &mut lines));
        Self { len: values.len(), max, lines }
    }

    pub(crate) fn memory_size(&self) -> usize {
        size_of_val(&self.lines[..])
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        put_slice(out, &self.lines);
    }

    pub(crate) fn read(input: &mut &[u8], len: usize, max: u64) -> Result<Self> {
        let lines = get_vec(input)?;
        ensure(lines.len() == line_count(len, max), "its packed values have the wrong size")?;
        Ok(Self { len, max, lines })
    }

    fn width(&self) -> usize {
        width_for(self.max)
    }

    /// The selected values, each passed through `map`.
    pub(crate) fn gather<T>(&self, selection: &Selection, map: impl Fn(u64) -> T) -> Vec<T> {
        with_lane!(self.width(), L => {
            if selection.count() * PICKED_SHARE <= self.len {
                return pick::<L>(self, selection.rows()).into_iter().map(map).collect();
            }
            let mut out = Vec::with_capacity(selection.count());
            self.each_block(selection, |start, values: &mut [L], wanted| {
                let kept = match selection.is_all() {
                    true => BLOCK.min(self.len - start),
                    false => compress(values, wanted),
                };
                extend(&mut out, &values[..kept], &map);
            });
            out
        })
    }

    /// Keeps the rows whose value is in one of `ranges`, which are ascending.
    pub(crate) fn retain_ranges(&self, ranges: &[RangeInclusive<u64>], selection: &mut Selection) {
        let is_sparse = selection.count() * 4 * PICKED_SHARE <= self.len;
        if ranges.len() <= FEW_RANGES && !is_sparse {
            with_lane!(self.width(), L => self.retain_marked(selection, |values: &[L], mask| {
                for range in ranges {
                    let start = L::truncate(*range.start());
                    let span = L::truncate(range.end() - range.start());
                    mark(values, mask, move |value| value.wrapping_sub(start) <= span);
                }
            }));
        } else if self.width() <= TABLE_WIDTH && !is_sparse {
            let mut table = empty_mask(1 << self.width());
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
        if 2 * selection.count() <= self.len {
            let mut verdicts = empty_mask(selection.count());
            lookup.mark(&self.gather(selection, |value| value as u32), &mut verdicts, Into::into);
            return selection.retain_selected(&verdicts);
        }
        with_lane!(self.width(), L => self.retain_marked(selection, |values: &[L], mask| {
            lookup.mark(values, mask, Into::into);
        }));
    }

    fn retain_marked<L: Lane>(&self, selection: &mut Selection, mark: impl Fn(&[L], &mut [u64])) {
        let mut mask = empty_mask(self.len);
        self.each_block(selection, |start, values, _| mark(values, &mut mask[start / 64..]));
        selection.retain(&mask);
    }

    /// Gives the first row, the values and the mask of each block that has a selected row. There is a
    /// value for every bit of the mask, even past the last row.
    fn each_block<L: Lane>(
        &self,
        selection: &Selection,
        mut take: impl FnMut(usize, &mut [L], &[u64]),
    ) {
        let mut buffer = [L::zero(); BLOCK];
        for (start, wanted) in (0..).step_by(BLOCK).zip(selection.mask().chunks(BLOCK / 64)) {
            if wanted.iter().any(|&word| word != 0) {
                let len = BLOCK.min(self.len - start).next_multiple_of(L::LANES);
                unpack(self, start, &mut buffer[..len]);
                take(start, &mut buffer[..64 * wanted.len()], wanted);
            }
        }
    }

    /// The bits of a lane that one value takes, and the largest value.
    #[inline(always)]
    fn limits<L: Lane>(&self) -> (L, L) {
        (L::truncate(u64::MAX >> (64 - self.width())), L::truncate(self.max))
    }
}

pub(crate) fn in_ranges(ranges: &[RangeInclusive<u64>], value: u64) -> bool {
    let next = ranges.partition_point(|range| *range.end() < value);
    ranges.get(next).is_some_and(|range| *range.start() <= value)
}

vectorised! {
    fn pack<L: Lane, V: Copy + Into<u64>>(values: &[V], width: usize, lines: &mut [Line]) {
        for (index, values) in values.chunks(L::LANES).enumerate() {
            let (line, shift) = (index * width / L::SIZE, index * width % L::SIZE);
            let (low, high) = cast_slice_mut::<_, L>(&mut lines[line..line + 2]).split_at_mut(L::LANES);
            for ((low, high), &value) in low.iter_mut().zip(high).zip(values) {
                let value = L::truncate(value.into());
                *low = *low | value << shift;
                *high = value >> 1 >> (L::SIZE - 1 - shift);
            }
        }
    }

    /// Fills `out`, a whole number of lines, with the values from row `start` on.
    fn unpack<L: Lane>(packed: &Packed, start: usize, out: &mut [L]) {
        let (width, (bits, max), lines) = (packed.width(), packed.limits::<L>(), &packed.lines[..]);
        for (index, out) in (start / L::LANES..).zip(out.chunks_exact_mut(L::LANES)) {
            let (line, shift) = (index * width / L::SIZE, index * width % L::SIZE);
            read_ahead(&lines[line]);
            let pair = [lines[line], lines[line + 1]];
            let (low, high) = cast_slice::<_, L>(&pair).split_at(L::LANES);
            for ((out, &low), &high) in out.iter_mut().zip(low).zip(high) {
                *out = (low.funnel(high, shift) & bits).min(max);
            }
        }
    }

    /// No load waits for another, so the misses of the cache overlap.
    fn pick<L: Lane>(packed: &Packed, rows: &[u32]) -> Vec<u64> {
        let (width, (bits, max)) = (packed.width(), packed.limits::<L>());
        let lanes = cast_slice::<_, L>(&packed.lines);
        let value = |&row: &u32| {
            let (first, lane) = (row as usize / L::LANES * width, row as usize % L::LANES);
            let holding = |bit: usize| lanes[bit / L::SIZE * L::LANES + lane];
            (holding(first).funnel(holding(first + width - 1), first % L::SIZE) & bits).min(max).into()
        };
        rows.iter().map(value).collect()
    }

    fn extend<L: Lane, T, F: Fn(u64) -> T>(out: &mut Vec<T>, values: &[L], map: &F) {
        out.extend(values.iter().map(|&value| map(value.into())));
    }
}
