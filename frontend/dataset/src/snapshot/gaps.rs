//! Which of a snapshot's partitions have no block, and why.

use std::collections::BTreeMap;

use charcloth_journal::{CacheHistory, Cause};
use charcloth_storage_core::BlockManagerId;

use super::Snapshot;

/// A node that has each partition's block, as one look found them.
pub(crate) struct Holders(Vec<Option<BlockManagerId>>);

impl Holders {
    /// The partitions that have no block.
    pub fn missing(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&partition| self.0[partition].is_none())
    }

    pub fn is_partial(&self) -> bool {
        self.0.contains(&None)
    }

    /// Notes where the blocks are, which later tells why one has gone.
    pub fn note_in(&self, history: &CacheHistory) {
        for (partition, holder) in self.0.iter().enumerate().filter(|(_, holder)| holder.is_some())
        {
            history.set_holder(partition, holder.as_ref());
        }
    }
}

impl Snapshot {
    pub fn holders(&self) -> Holders {
        Holders((0..self.partitions.len()).map(|partition| self.store.holder(partition)).collect())
    }

    /// Counts the partitions that have no block by their causes.
    pub fn gaps(&self, holders: &Holders, history: &CacheHistory) -> BTreeMap<Cause, u64> {
        let mut gaps = BTreeMap::new();
        let (level, master) = (self.store.level, &**self.store.blocks.master());
        for partition in holders.missing() {
            let cause = match self.partitions[partition] {
                None => Cause::DidNotFit,
                Some(_) => Cause::of_missing(level, history.holder(partition).as_ref(), master),
            };
            *gaps.entry(cause).or_default() += 1;
        }
        gaps
    }

    /// How many of its partitions it did not take over from `earlier`.
    pub fn computed_beyond(&self, earlier: Option<&Self>) -> u64 {
        let shared = earlier.filter(|earlier| earlier.store.rdd == self.store.rdd);
        (self.partitions.len() - shared.map_or(0, |earlier| earlier.partitions.len())) as u64
    }
}
