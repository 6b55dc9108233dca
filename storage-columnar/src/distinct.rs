//! Numbering the distinct values of an array, in order of first appearance.

use std::hash::Hash;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;
use foldhash::fast::RandomState;
use hashbrown::HashMap;

use crate::ordinal::{self, Ordinal, with_ordinal};
use crate::{Result, strings};

pub(crate) struct Distinct {
    /// The number of each row's value.
    pub(crate) codes: Vec<u32>,
    /// The first row that has each value.
    firsts: Vec<u32>,
}

impl Distinct {
    /// `None` if there are more than `limit` values, or the type is neither ordinal nor string.
    /// Null counts as a value.
    pub(crate) fn of(array: &dyn Array, limit: usize) -> Option<Self> {
        match strings::of(array) {
            Some(values) => Self::number(array, values.into_iter(), limit),
            None => with_ordinal!(array.data_type(), T => {
                Self::number(array, ordinal::natives::<T>(array).iter().map(|value| value.ordinal()), limit)
            })?,
        }
    }

    fn number<K: Hash + Eq>(
        array: &dyn Array,
        keys: impl Iterator<Item = K>,
        limit: usize,
    ) -> Option<Self> {
        let nulls = array.nulls();
        let mut numbers = HashMap::with_hasher(RandomState::default());
        let (mut codes, mut firsts) = (Vec::with_capacity(array.len()), Vec::new());
        for (row, key) in keys.enumerate() {
            let key = nulls.is_none_or(|nulls| nulls.is_valid(row)).then_some(key);
            codes.push(*numbers.entry(key).or_insert_with(|| {
                firsts.push(row as u32);
                firsts.len() as u32 - 1
            }));
            if firsts.len() > limit {
                return None;
            }
        }
        Some(Self { codes, firsts })
    }

    /// The value that each number stands for, out of the array that was numbered.
    pub(crate) fn values(&self, array: &dyn Array) -> Result<ArrayRef> {
        Ok(take(array, &UInt32Array::from(self.firsts.clone()), None)?)
    }
}
