//! Bringing together the values that two RDDs have for each key.

use std::borrow::Cow;

use super::sides::{Side, Sides, product};
use crate::lineage::Lineage;
use crate::run::Attempt;
use crate::shuffle::{ByKey, Grouper, Sorter};
use crate::sink::{Flow, Sink};
use crate::{Key, Partitioning, Rdd, Record, Storable};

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

    /// Each pairing of a key's values in this RDD with its values in `other`, in this RDD's order
    /// within each partition. Only `other` is held in memory, so it should be the smaller.
    #[track_caller]
    pub fn join<W: Storable>(&self, other: &Rdd<(K, W)>) -> Joined<K, V, W> {
        self.look_up("join", other, |right| right)
    }

    /// Like [`join`](Self::join), and keeps the pairs whose key `other` lacks.
    #[track_caller]
    pub fn left_outer_join<W: Storable>(&self, other: &Rdd<(K, W)>) -> Joined<K, V, Option<W>> {
        self.look_up("left_outer_join", other, Side::optional)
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
        let (left, right, lineage) = self.beside(operation, other);
        left.derive(lineage, move |left, attempt, partition, sink| {
            let mut groups = Grouper::new(attempt);
            left.read_batched(attempt, partition, |pair| groups.insert_left(pair))?;
            right.read_batched(attempt, partition, |pair| groups.insert_right(pair))?;
            groups.each_key(attempt, |key, sides| emit(key, sides, sink))
        })
    }

    /// Streams this RDD past a table of `other`. `partners` makes a key's values in `other` into
    /// what each of its values here is paired with.
    #[track_caller]
    fn look_up<W: Storable, R: Storable>(
        &self,
        operation: &'static str,
        other: &Rdd<(K, W)>,
        partners: impl Fn(Side<W>) -> Side<R> + Send + Sync + 'static,
    ) -> Joined<K, V, R> {
        let (left, right, lineage) = self.beside(operation, other);
        left.derive(lineage, move |left, attempt, partition, sink| {
            let mut groups = Grouper::new(attempt);
            right.read_batched(attempt, partition, |pair| groups.insert_right(pair))?;
            let Some(table) = groups.in_memory() else {
                return left.join_spilled(attempt, partition, groups, &partners, sink);
            };
            let mut probe = attempt.each(|pair: Cow<(K, V)>| {
                match partners(table.get(&pair.0).map(|sides| sides.1.clone()).unwrap_or_default())
                {
                    Side::Empty => Ok(()),
                    found => {
                        let (key, value) = pair.into_owned();
                        product(key, (Side::One(value), found), sink)
                    }
                }
            });
            left.read(attempt, partition, &mut probe)
        })
    }

    /// Groups both sides on disk, and sorts the pairs into the order that streaming gives them.
    fn join_spilled<W: Storable, R: Storable>(
        &self,
        attempt: &Attempt,
        partition: usize,
        mut groups: Grouper<K, Sides<(u64, V), W>>,
        partners: impl Fn(Side<W>) -> Side<R>,
        sink: &mut dyn Sink<(K, (V, R))>,
    ) -> Flow {
        type Placed<K, V, R> = (K, ((u64, V), R));
        let mut place = 0;
        self.read_batched(attempt, partition, |pair| {
            let (key, value) = pair.into_owned();
            place += 1;
            groups.insert_left(Cow::Owned((key, (place, value))))
        })?;
        let by_place = ByKey(|(_, ((place, _), _)): &Placed<K, V, R>| *place);
        let mut sorter = Sorter::new(attempt, &by_place);
        let mut sort = attempt.each(|pair: Cow<Placed<K, V, R>>| sorter.push(pair.into_owned()));
        groups.each_key(attempt, |key, (left, right)| {
            product(key, (left, partners(right)), &mut sort)
        })?;
        sorter.finish(|(key, ((_, value), partner))| sink.give((key, (value, partner))))
    }

    /// Both RDDs placed alike, and the lineage of a step that reads them.
    #[track_caller]
    fn beside<W: Storable>(
        &self,
        operation: &'static str,
        other: &Rdd<(K, W)>,
    ) -> (Self, Rdd<(K, W)>, Lineage) {
        let known = [other.partitioning(), self.partitioning()].into_iter().flatten();
        let widest = self.node().width.max(other.node().width).max(1);
        let partitioning = known.max_by_key(Partitioning::partitions).unwrap_or(widest.into());
        let (left, right) =
            (self.partition_by(partitioning.clone()), other.partition_by(partitioning));
        let lineage = Lineage::keeping_keys(operation, &left).also_reading(&right);
        (left, right, lineage)
    }
}
