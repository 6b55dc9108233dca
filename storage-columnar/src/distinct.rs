//! Numbering the distinct values of an array, in order of first appearance.

use std::hash::Hash;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use foldhash::fast::RandomState;
use hashbrown::HashMap;

use crate::ordinal::{self, Ordinal, with_ordinal};
use crate::{Result, kernel, strings};

/// A table starts with room for up to this many values, since growing one costs more than it does.
const FIRST_ROOM: usize = 3000;

pub(crate) struct Distinct {
    /// The number of each row's value.
    pub(crate) codes: Vec<u32>,
    /// The first row that has each value.
    pub(crate) firsts: Vec<u32>,
}

impl Distinct {
    /// `None` if there are more than `limit` values, or the type is neither ordinal nor string.
    /// Null counts as a value.
    pub(crate) fn of(array: &dyn Array, limit: usize) -> Option<Self> {
        let nulls = array.nulls();
        let of_numbers = with_ordinal!(array.data_type(), T => {
            Self::number(ordinal::natives::<T>(array).iter().map(|value| value.narrow()), nulls, limit)
        });
        of_numbers.unwrap_or_else(|| {
            let of_bytes = || Self::number(strings::of(array)?.into_iter(), nulls, limit);
            Self::of_views(array, limit).or_else(of_bytes)
        })
    }

    /// Equal views are of equal strings, and a reader gives equal views for one entry of a file's
    /// dictionary. So only the first row with each view has its bytes read.
    fn of_views(array: &dyn Array, limit: usize) -> Option<Self> {
        let views = array.as_string_view_opt()?.views();
        let keys = views.iter().map(|&view| [view as u64, (view >> 64) as u64]);
        let views = Self::number(keys, array.nulls(), limit)?;
        let firsts = views.values(array).ok()?;
        let bytes = Self::number(strings::of(&firsts)?.into_iter(), firsts.nulls(), limit)?;
        if bytes.firsts.len() == views.firsts.len() {
            return Some(views);
        }
        Some(Self {
            codes: kernel::fold::look_up(&views.codes, &bytes.codes),
            firsts: kernel::fold::look_up(&bytes.firsts, &views.firsts),
        })
    }

    pub(crate) fn number<K: Hash + Eq>(
        keys: impl ExactSizeIterator<Item = K>,
        nulls: Option<&NullBuffer>,
        limit: usize,
    ) -> Option<Self> {
        let room = FIRST_ROOM.min(limit).min(keys.len());
        let mut numbers = HashMap::with_capacity_and_hasher(room, RandomState::default());
        let (mut codes, mut firsts, mut null) = (vec![0; keys.len()], Vec::new(), None);
        for (row, (code, key)) in codes.iter_mut().zip(keys).enumerate() {
            let next = firsts.len() as u32;
            *code = match nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                true => *numbers.entry(key).or_insert(next),
                false => *null.get_or_insert(next),
            };
            if *code == next {
                (firsts.len() < limit).then_some(())?;
                firsts.push(row as u32);
            }
        }
        Some(Self { codes, firsts })
    }

    /// The value that each number stands for, out of the array that was numbered.
    pub(crate) fn values(&self, array: &dyn Array) -> Result<ArrayRef> {
        Ok(take(array, &UInt32Array::from(self.firsts.clone()), None)?)
    }
}
