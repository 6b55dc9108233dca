//! Loops that make and read bit masks.

use super::arch::to_bits;

vectorised! {
    /// Sets the bit of each value that passes. Other bits stay as they are.
    pub(crate) fn mark<T: Copy, F: Fn(T) -> bool>(values: &[T], mask: &mut [u64], passes: F) {
        let (words, rest) = values.as_chunks::<64>();
        for (word, values) in mask.iter_mut().zip(words) {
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

    /// The positions of the `count` set bits.
    pub(crate) fn set_bits(mask: &[u64], count: usize) -> Vec<u32> {
        // Eight positions are written at a time, wanted or not, to spare a branch on each bit.
        let mut rows = vec![0; count + 8];
        let mut filled = 0;
        for (index, &word) in mask.iter().enumerate() {
            let (mut rest, mut at) = (word, filled);
            while rest != 0 {
                for row in &mut rows[at..at + 8] {
                    *row = index as u32 * 64 + rest.trailing_zeros();
                    rest &= rest.wrapping_sub(1);
                }
                at += 8;
            }
            filled += word.count_ones() as usize;
        }
        rows.truncate(count);
        rows
    }

    /// Replaces the nth set bit of `mask` with the nth of `bits`.
    pub(crate) fn deposit(bits: &[u64], mask: &mut [u64]) {
        let mut used = 0;
        for word in mask.iter_mut().filter(|word| **word != 0) {
            let (mut source, mut rest, mut kept) = (window(bits, used), *word, 0);
            used += word.count_ones() as usize;
            while rest != 0 {
                kept |= rest & rest.wrapping_neg() & (source & 1).wrapping_neg();
                rest &= rest - 1;
                source >>= 1;
            }
            *word = kept;
        }
    }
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
        let words = super::arch::look_up(self, values, mask, widen);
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
