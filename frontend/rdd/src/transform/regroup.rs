//! Shuffles that move records and change none.

use std::borrow::Cow;

use crate::lineage::Lineage;
use crate::{Key, Partitioning, Rdd, Record, Storable};

impl<T: Storable> Rdd<T> {
    /// Deals the records out evenly into `partitions`.
    #[track_caller]
    pub fn repartition(&self, partitions: usize) -> Self {
        let lineage = Lineage::narrow("repartition", self);
        self.shuffle(lineage, partitions, move |rdd, attempt, map, output| {
            // Each map task starts elsewhere, or many short partitions would all fill the first.
            let mut next = map % partitions;
            let mut deal = attempt.each(|record: Cow<T>| {
                next = if next + 1 == partitions { 0 } else { next + 1 };
                output.push(next, record.into_owned())
            });
            rdd.read(attempt, map, &mut deal)
        })
    }
}

impl<K: Key, V: Record> Rdd<(K, V)> {
    /// How its keys are placed, if that is known.
    pub fn partitioning(&self) -> Option<Partitioning<K>> {
        self.node().scheme()?.for_keys()
    }

    /// What a shuffle uses unless it is told otherwise.
    pub(super) fn usual_partitioning(&self) -> Partitioning<K> {
        self.partitioning().unwrap_or_else(|| Partitioning::hash(self.node().width.max(1)))
    }

    pub(super) fn is_placed_by(&self, partitioning: &Partitioning<K>) -> bool {
        self.node().scheme() == Some(partitioning.scheme())
    }
}

impl<K: Key, V: Storable> Rdd<(K, V)> {
    /// Moves each pair to its key's partition, unless they are placed that way already.
    #[track_caller]
    pub fn partition_by(&self, partitioning: impl Into<Partitioning<K>>) -> Self {
        let partitioning = partitioning.into();
        if self.is_placed_by(&partitioning) {
            return self.clone();
        }
        let lineage = Lineage::narrow("partition_by", self).placed(Some(partitioning.scheme()));
        self.shuffle(lineage, partitioning.partitions(), move |rdd, attempt, map, output| {
            let mut route = attempt.each(|pair: Cow<(K, V)>| {
                output.push(partitioning.partition(&pair.0), pair.into_owned())
            });
            rdd.read(attempt, map, &mut route)
        })
    }
}
