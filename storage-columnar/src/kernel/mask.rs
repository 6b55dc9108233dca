//! Loops that make and read bit masks.

use bytemuck::Pod;

use super::arch::{self, to_bits};
use super::{BLOCK, read_ahead};
use crate::Mask;

vectorised! {
    /// Sets the bit of each value that passes. Other bits stay as they are.
    pub(crate) fn mark<T: Copy, F: Fn(T) -> bool>(values: &[T], mask: &mut [u64], passes: F) {
        let (words, rest) = values.as_chunks::<64>();
        for (word, values) in mask.iter_mut().zip(words) {
            if size_of::<T>() >= 8 {
                read_ahead(values);
            }
            // Comparing into bytes vectorises well; comparing into bits does not.
            let mut flags = [0; 64];
            for (flag, &value) in flags.iter_mut().zip(values) {
                *flag = u8::from(passes(value)).wrapping_neg();
            }
            *word |= to_bits(&flags);
        }
        mark_scalar(rest, mask.get_mut(words.len()..).unwrap_or_default(), passes);
    }

    /// As [`mark`], for a test that does not vectorise, such as a look-up.
    pub(crate) fn mark_each<T: Copy, F: Fn(T) -> bool>(values: &[T], mask: &mut [u64], passes: F) {
        mark_scalar(values, mask, passes);
    }

    pub(crate) fn count_ones(mask: &[u64]) -> usize {
        mask.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// How many bits are set below each of `places`.
    pub(crate) fn ranks(mask: &[u64], places: &[u32]) -> Vec<u32> {
        let mut before = vec![0; mask.len() + 1];
        for (index, word) in mask.iter().enumerate() {
            before[index + 1] = before[index] + word.count_ones();
        }
        let rank = |&place: &u32| {
            let (index, below) = (place as usize / 64, (1 << (place % 64)) - 1);
            before[index] + mask.get(index).map_or(0, |word| (word & below).count_ones())
        };
        places.iter().map(rank).collect()
    }

    /// Replaces the nth set bit of `mask` with the nth of `bits`.
    pub(crate) fn deposit(bits: &[u64], mask: &mut [u64]) {
        let mut used = 0;
        for word in mask {
            let source = window(bits, used);
            used += word.count_ones() as usize;
            *word = arch::deposit(source, *word);
        }
    }

    /// The bits at the places that are set in `mask`, closed up.
    pub(crate) fn extract(bits: &[u64], mask: &[u64]) -> Mask {
        let (mut out, mut last, mut used) = (vec![0; mask.len() + 1], 0, 0usize);
        for (&bits, &mask) in bits.iter().zip(mask) {
            let taken = u128::from(arch::extract(bits, mask)) << (used % 64);
            let (word, filled) = (used / 64, last | taken as u64);
            out[word] = filled;
            used += mask.count_ones() as usize;
            last = if used / 64 == word { filled } else { (taken >> 64) as u64 };
        }
        out[used / 64] = last;
        out.truncate(used.div_ceil(64));
        out
    }
}

/// The positions of the set bits.
pub(crate) fn set_bits(mask: &[u64]) -> Vec<u32> {
    let mut rows = vec![0; count_ones(mask) + 64];
    let count = arch::set_bits(mask, &mut rows);
    rows.truncate(count);
    rows
}

/// The integers or floats whose bit is set.
pub(crate) fn select<T: Pod>(values: &[T], mask: &[u64]) -> Vec<T> {
    let (mut out, mut block) = (Vec::with_capacity(count_ones(mask)), [T::zeroed(); BLOCK]);
    for (values, mask) in values.chunks(BLOCK).zip(mask.chunks(BLOCK / 64)) {
        block[..values.len()].copy_from_slice(values);
        let kept = arch::compress(&mut block[..64 * mask.len()], mask);
        out.extend_from_slice(&block[..kept]);
    }
    out
}

/// A bit for each run of items, set if any of them is marked. `lasts` has the last of each run.
pub(crate) fn any_in_runs(marks: &[u64], lasts: &[u64]) -> Mask {
    let (mut carried, mut carry) = (marks.to_vec(), false);
    for (marks, &lasts) in carried.iter_mut().zip(lasts) {
        // Added to a run of ones, any mark carries into the zero that ends it.
        let sum;
        (sum, carry) = (*marks & !lasts).carrying_add(!lasts, carry);
        *marks |= sum;
    }
    extract(&carried, lasts)
}

#[inline(always)]
fn mark_scalar<T: Copy>(values: &[T], mask: &mut [u64], passes: impl Fn(T) -> bool) {
    let bits =
        |values: &[T]| values.iter().rfold(0, |word, &value| 2 * word + u64::from(passes(value)));
    let (words, rest) = values.as_chunks::<64>();
    for (word, values) in mask.iter_mut().zip(words) {
        *word |= bits(values);
    }
    if let Some(last) = mask.get_mut(words.len()) {
        *last |= bits(rest);
    }
}

/// A test that reads the bit at `base + step * value` of a table, wrapping round. The table is a
/// power of two long, and has at most 2^32 bits.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    pub(crate) table: &'a [u64],
    pub(crate) base: u32,
    pub(crate) step: u32,
}

impl<'a> Lookup<'a> {
    pub(crate) fn new(table: &'a [u64]) -> Self {
        Self { table, base: 0, step: 1 }
    }

    /// Whether a table of so many bits is read much faster than a large one.
    pub(crate) fn is_quick(bits: usize) -> bool {
        arch::has_quick_look_up(bits)
    }

    #[inline(always)]
    pub(crate) fn passes(self, value: u64) -> bool {
        let place = self.base.wrapping_add((value as u32).wrapping_mul(self.step)) as usize;
        let last = self.table.len().checked_sub(1);
        last.is_some_and(|last| self.table[(place / 64) & last] >> (place % 64) & 1 == 1)
    }

    /// As [`mark`].
    pub(crate) fn mark<T: Copy>(
        self,
        values: &[T],
        mask: &mut [u64],
        widen: impl Fn(T) -> u64 + Copy,
    ) {
        let words = arch::look_up(self, values, mask, widen);
        mark_each(&values[64 * words..], &mut mask[words..], move |value| {
            self.passes(widen(value))
        });
    }
}

/// The 64 bits from position `start` on, with zeros past the end.
#[inline(always)]
fn window(bits: &[u64], start: usize) -> u64 {
    let word = |index: usize| u128::from(bits.get(index).copied().unwrap_or(0));
    ((word(start / 64 + 1) << 64 | word(start / 64)) >> (start % 64)) as u64
}

/// Sets the bits `start..end`.
pub(crate) fn set_range(mask: &mut [u64], start: usize, end: usize) {
    let below = |bit: usize| if bit >= 64 { u64::MAX } else { (1 << bit) - 1 };
    for (index, word) in mask.iter_mut().enumerate().take(end.div_ceil(64)).skip(start / 64) {
        *word |= below(end - index * 64) & !below(start.saturating_sub(index * 64));
    }
}
