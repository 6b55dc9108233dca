//! Bringing together the values that two RDDs have for each key.

use std::borrow::Cow;
use std::mem;

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use crate::lineage::Lineage;
use crate::shuffle::Grouper;
use crate::sink::{Flow, Sink};
use crate::{Key, Partitioning, Rdd, Record, Storable};

/// One side's values for a key. Most keys have one, which then needs no allocation.
#[derive(Clone, Default, Serialize, Deserialize, GetSize)]
enum Side<T> {
    #[default]
    Empty,
    One(T),
    Many(Vec<T>),
}

type Sides<V, W> = (Side<V>, Side<W>);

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

    fn into_vec(self) -> Vec<T> {
        match self {
            Self::Empty => Vec::new(),
            Self::One(value) => vec![value],
            Self::Many(values) => values,
        }
    }

    /// For the side of an outer join that may have no value.
    fn optional(self) -> Side<Option<T>> {
        match self {
            Self::Empty => Side::One(None),
            Self::One(value) => Side::One(Some(value)),
            Self::Many(values) => Side::Many(values.into_iter().map(Some).collect()),
        }
    }
}

/// Pushes every pairing of a key's values.
#[inline]
fn product<K: Record, V: Record, W: Record>(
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

/// A pair for each key of either RDD, or for each pairing of their values.
type Joined<K, V, W> = Rdd<(K, (V, W))>;

/// Each uses a partitioner that one of the RDDs has, and shuffles only what is placed otherwise.
/// To choose one, call `partition_by` first.
impl<K: Key, V: Storable> Rdd<(K, V)> {
    /// Each key of either RDD, with its values in this one and in `other`.
    #[track_caller]
    pub fn cogroup<W: Storable>(&self, other: &Rdd<(K, W)>) -> Joined<K, Vec<V>, Vec<W>> {
        self.group_with("cogroup", other, |key, (left, right), sink| {
            sink.give((key, (left.into_vec(), right.into_vec())))
        })
    }

    /// Each pairing of a key's values in this RDD with its values in `other`.
    #[track_caller]
    pub fn join<W: Storable>(&self, other: &Rdd<(K, W)>) -> Joined<K, V, W> {
        self.group_with("join", other, product)
    }

    /// Like [`join`](Self::join), and keeps the pairs whose key `other` lacks.
    #[track_caller]
    pub fn left_outer_join<W: Storable>(&self, other: &Rdd<(K, W)>) -> Joined<K, V, Option<W>> {
        self.group_with("left_outer_join", other, |key, (left, right), sink| {
            product(key, (left, right.optional()), sink)
        })
    }

    /// Like [`join`](Self::join), and keeps the pairs of `other` whose key this RDD lacks.
    #[track_caller]
    pub fn right_outer_join<W: Storable>(&self, other: &Rdd<(K, W)>) -> Joined<K, Option<V>, W> {
        self.group_with("right_outer_join", other, |key, (left, right), sink| {
            product(key, (left.optional(), right), sink)
        })
    }

    /// Like [`join`](Self::join), and keeps the pairs of either RDD whose key the other lacks.
    #[track_caller]
    pub fn full_outer_join<W: Storable>(
        &self,
        other: &Rdd<(K, W)>,
    ) -> Joined<K, Option<V>, Option<W>> {
        self.group_with("full_outer_join", other, |key, (left, right), sink| {
            product(key, (left.optional(), right.optional()), sink)
        })
    }

    #[track_caller]
    fn group_with<W: Storable, U: Record>(
        &self,
        operation: &'static str,
        other: &Rdd<(K, W)>,
        emit: impl Fn(K, Sides<V, W>, &mut dyn Sink<U>) -> Flow + Send + Sync + 'static,
    ) -> Rdd<U> {
        let known = [other.partitioning(), self.partitioning()].into_iter().flatten();
        let widest = self.node().width.max(other.node().width).max(1);
        let partitioning = known.max_by_key(Partitioning::partitions).unwrap_or(widest.into());
        let (left, right) =
            (self.partition_by(partitioning.clone()), other.partition_by(partitioning));

        let lineage = Lineage::keeping_keys(operation, &left).also_reading(&right);
        left.derive(lineage, move |left, attempt, partition, sink| {
            let mut groups = Grouper::<K, Sides<V, W>>::new(attempt);
            left.read_batched(
                attempt,
                partition,
                #[inline(always)]
                |pair| {
                    let create = |value: Cow<V>| (Side::One(value.into_owned()), Side::Empty);
                    groups.insert(pair, create, |sides, value| sides.0.push(value.into_owned()))
                },
            )?;
            right.read_batched(
                attempt,
                partition,
                #[inline(always)]
                |pair| {
                    let create = |value: Cow<W>| (Side::Empty, Side::One(value.into_owned()));
                    groups.insert(pair, create, |sides, value| sides.1.push(value.into_owned()))
                },
            )?;

            let merge = |sides: &mut Sides<V, W>, later: Cow<Sides<V, W>>| {
                let later = later.into_owned();
                sides.0.append(later.0);
                sides.1.append(later.1);
            };
            let mut emit = attempt.each(|group: Cow<(K, Sides<V, W>)>| {
                let (key, sides) = group.into_owned();
                emit(key, sides, sink)
            });
            groups.finish(merge, &mut emit)
        })
    }
}
