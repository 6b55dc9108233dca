use arrow::array::ArrayRef;

use crate::kernel::fold::map;
use crate::ordinal::{Ordinal, extremes, valid_natives, with_ordinal};

/// Numbers a set of [ordinals](crate::ordinal) from zero, in order and without gaps, by a bit for each value in their
/// range.
pub struct Ranks {
    first: i64,
    words: Vec<Word>,
}

#[derive(Clone, Copy, Default)]
struct Word {
    bits: u32,
    /// The bits that are set in the words before it.
    before: u32,
}

const WORD_BITS: u64 = u32::BITS as u64;

impl Ranks {
    /// The ranks of the values of `keys` that are not null, which may repeat. `accepts` is told how
    /// many values their range has and how many bytes that needs. `None` if it refuses, if there are
    /// no keys or too many, or if they have no ordinals of 64 bits.
    pub fn new(keys: &[ArrayRef], accepts: impl FnOnce(u64, usize) -> bool) -> Option<Self> {
        u32::try_from(keys.iter().map(|keys| keys.len()).sum::<usize>()).ok()?;
        let (mut min, mut max) = (i64::MAX, i64::MIN);
        for keys in keys {
            let own = with_ordinal!(keys.data_type(), T => extremes(&valid_natives::<T>(keys)))?;
            if let Some((least, greatest)) = own {
                (min, max) = (min.min(least.try_into().ok()?), max.max(greatest.try_into().ok()?));
            }
        }
        let span = u64::try_from(i128::from(max) - i128::from(min) + 1).ok()?;
        let count = usize::try_from(span.div_ceil(WORD_BITS)).ok()?;
        accepts(span, count.checked_mul(size_of::<Word>())?).then_some(())?;
        let mut words = vec![Word::default(); count];
        let mut set = |key: i64| {
            let place = key.abs_diff(min);
            words[(place / WORD_BITS) as usize].bits |= 1 << (place % WORD_BITS);
        };
        for keys in keys {
            with_ordinal!(keys.data_type(), T => {
                valid_natives::<T>(keys).iter().for_each(|key| set(key.ordinal() as i64))
            })?;
        }
        words.iter_mut().fold(0, |before, word| {
            word.before = before;
            before + word.bits.count_ones()
        });
        Some(Self { first: min, words })
    }

    /// The rank of each value, or -1 if it is not a key.
    pub fn of(&self, values: &[i64]) -> Vec<i64> {
        let (first, words) = (self.first, &self.words[..]);
        map(values, move |value| {
            // A value below the first wraps round to a place beyond the last key's.
            let place = value.wrapping_sub(first) as u64;
            let word = usize::try_from(place / WORD_BITS).ok().and_then(|word| words.get(word));
            let (word, bit) = (word.copied().unwrap_or_default(), 1 << (place % WORD_BITS));
            let rank = word.before + (word.bits & (bit - 1)).count_ones();
            if word.bits & bit == 0 { -1 } else { rank.into() }
        })
    }
}

impl std::fmt::Debug for Ranks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Ranks of {} bits", WORD_BITS * self.words.len() as u64)
    }
}
