//! Which of a snapshot's partitions have no block, and why.

use std::collections::BTreeMap;

use charcloth_journal::{CacheHistory, Cause};

use super::Snapshot;

impl Snapshot {
    /// Counts the partitions that have no block by their causes, and notes where the others are.
    pub fn gaps(&self, history: &CacheHistory) -> BTreeMap<Cause, u64> {
        let mut gaps = BTreeMap::new();
        let (level, master) = (self.store.level, &**self.store.blocks.master());
        for (partition, summary) in self.partitions.iter().enumerate() {
            let cause = match (self.store.copies(partition).first(), summary) {
                (Some((holder, _)), _) => {
                    history.set_holder(partition, Some(holder));
                    continue;
                }
                (None, None) => Cause::DidNotFit,
                (None, _) => Cause::of_missing(level, history.holder(partition).as_ref(), master),
            };
            *gaps.entry(cause).or_default() += 1;
        }
        gaps
    }

    /// Notes where its blocks are, which later tells why one has gone.
    pub fn note_holders(&self, history: &CacheHistory) {
        self.gaps(history);
    }

    /// How many of its partitions it did not take over from `earlier`.
    pub fn computed_beyond(&self, earlier: Option<&Self>) -> u64 {
        let shared = earlier.filter(|earlier| earlier.store.rdd == self.store.rdd);
        (self.partitions.len() - shared.map_or(0, |earlier| earlier.partitions.len())) as u64
    }
}
