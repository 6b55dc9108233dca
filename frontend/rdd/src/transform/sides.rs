//! The values that two RDDs have for each key.

use std::borrow::Cow;
use std::mem;

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use crate::run::Attempt;
use crate::shuffle::Grouper;
use crate::sink::{Flow, Sink};
use crate::{Key, Record, Storable};

/// One side's values for a key. Most keys have one, which then needs no allocation.
#[derive(Clone, Default, Serialize, Deserialize, GetSize)]
pub(super) enum Side<T> {
    #[default]
    Empty,
    One(T),
    Many(Vec<T>),
}

pub(super) type Sides<V, W> = (Side<V>, Side<W>);

impl<T: Record> Side<T> {
    #[inline]
    fn push(&mut self, value: T) {
        *self = match mem::take(self) {
            Self::Empty => Self::One(value),
            Self::One(first) => Self::Many(vec![first, value]),
            Self::Many(mut values) => {
                values.push(value);
                Self::Many(values)
            }
        }
    }

    fn append(&mut self, later: Self) {
        later.into_vec().into_iter().for_each(|value| self.push(value));
    }

    pub(super) fn into_vec(self) -> Vec<T> {
        match self {
            Self::Empty => Vec::new(),
            Self::One(value) => vec![value],
            Self::Many(values) => values,
        }
    }

    /// For the side of an outer join that may have no value.
    pub(super) fn optional(self) -> Side<Option<T>> {
        match self {
            Self::Empty => Side::One(None),
            Self::One(value) => Side::One(Some(value)),
            Self::Many(values) => Side::Many(values.into_iter().map(Some).collect()),
        }
    }
}

/// Pushes every pairing of a key's values.
#[inline]
pub(super) fn product<K: Record, V: Record, W: Record>(
    key: K,
    sides: Sides<V, W>,
    sink: &mut dyn Sink<(K, (V, W))>,
) -> Flow {
    match sides {
        (Side::Empty, _) | (_, Side::Empty) => Ok(()),
        (Side::One(left), Side::One(right)) => sink.give((key, (left, right))),
        (left, right) => {
            let right = right.into_vec();
            let Some(first) = right.first() else { return Ok(()) };
            for left in left.into_vec() {
                // One pair is lent again and again, so the key and the left value are not cloned.
                let mut pair = (key.clone(), (left, first.clone()));
                sink.lend(&pair)?;
                for right in &right[1..] {
                    pair.1.1.clone_from(right);
                    sink.lend(&pair)?;
                }
            }
            Ok(())
        }
    }
}

impl<K: Key, V: Storable, W: Storable> Grouper<'_, K, Sides<V, W>> {
    #[inline(always)]
    pub(super) fn insert_left(&mut self, pair: Cow<(K, V)>) -> Flow {
        let create = |value: Cow<V>| (Side::One(value.into_owned()), Side::Empty);
        self.insert(pair, create, |sides, value| sides.0.push(value.into_owned()))
    }

    #[inline(always)]
    pub(super) fn insert_right(&mut self, pair: Cow<(K, W)>) -> Flow {
        let create = |value: Cow<W>| (Side::Empty, Side::One(value.into_owned()));
        self.insert(pair, create, |sides, value| sides.1.push(value.into_owned()))
    }

    pub(super) fn each_key(
        self,
        attempt: &Attempt,
        mut take: impl FnMut(K, Sides<V, W>) -> Flow,
    ) -> Flow {
        let merge = |sides: &mut Sides<V, W>, later: Cow<Sides<V, W>>| {
            let later = later.into_owned();
            sides.0.append(later.0);
            sides.1.append(later.1);
        };
        let mut take = attempt.each(|group: Cow<(K, Sides<V, W>)>| {
            let (key, sides) = group.into_owned();
            take(key, sides)
        });
        self.finish(merge, &mut take)
    }
}
