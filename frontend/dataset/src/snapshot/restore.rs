//! When a snapshot's missing blocks are computed again.
//!
//! Storing a block costs as much as about ten queries that read its rows from the source, and what
//! evicted it may well come back. So the queries that miss a block try ever more seldom, and at
//! first only in memory that is free.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::error::Result;
use datafusion::execution::SessionState;

use super::{Holders, Snapshot, Store};

/// From this many misses on, a snapshot is in enough demand to evict others.
const MISSES_TO_EVICT: u64 = 16;
/// This many queries in a row without a miss have paid for any restoring.
const HITS_TO_FORGIVE: u64 = 64;

/// What a snapshot knows of its want of memory.
#[derive(Debug)]
pub(super) struct Shortage {
    /// How many queries have found a block gone.
    misses: AtomicU64,
    /// How many have not, since the last that did.
    hits: AtomicU64,
    /// The memory that running queries left to blocks as it was filled.
    room: u64,
    largest_block: u64,
}

impl Shortage {
    pub fn new(store: &Store, partitions: usize) -> Self {
        let copies = (0..partitions).flat_map(|partition| store.copies(partition));
        let largest_block = copies.map(|(_, status)| status.memory_size).max().unwrap_or(0);
        Self {
            misses: AtomicU64::new(0),
            hits: AtomicU64::new(0),
            room: store.room(),
            largest_block,
        }
    }

    fn count_hit(&self) {
        if self.hits.fetch_add(1, Relaxed) + 1 == HITS_TO_FORGIVE {
            self.misses.store(0, Relaxed);
        }
    }

    /// How many blocks the query that has missed some is to restore, at most.
    fn count_miss(&self, store: &Store) -> usize {
        self.hits.store(0, Relaxed);
        let misses = self.misses.fetch_add(1, Relaxed) + 1;
        // With a disk they were lost to a fault, which is less likely to come back than a shortage.
        let base: u64 = if store.level.use_disk() { 2 } else { 4 };
        if base.pow(misses.ilog(base)) != misses {
            return 0;
        }
        let free =
            store.free_memory().filter(|_| !store.level.use_disk() && misses < MISSES_TO_EVICT);
        let fitting = free.and_then(|free| free.checked_div(self.largest_block));
        fitting.map_or(usize::MAX, |blocks| blocks as usize)
    }
}

impl Snapshot {
    /// Computes lost blocks again, if that is due. False if the whole should be filled anew: blocks
    /// are lost that cannot be computed alone, or those that did not fit may do so now.
    pub async fn restore_if_due(&self, holders: &Holders, state: &SessionState) -> Result<bool> {
        if self.may_fit_now() {
            return Ok(false);
        }
        let mut lost = self.lost(holders);
        if lost.is_empty() {
            self.shortage.count_hit();
            return Ok(true);
        }
        let Some(source) = &self.source else { return Ok(false) };
        lost.truncate(self.shortage.count_miss(&self.store));
        self.write(source, lost, state).await?;
        Ok(true)
    }

    /// Computes every lost block again that can be computed alone.
    pub async fn restore(&self, state: &SessionState) -> Result<()> {
        if let Some(source) = &self.source {
            self.write(source, self.lost(&self.holders()), state).await?;
        }
        Ok(())
    }

    /// Whether some blocks did not fit, and an eighth of a budget has come free since.
    pub(super) fn may_fit_now(&self) -> bool {
        self.partitions.iter().any(Option::is_none)
            && self.store.room() > self.shortage.room + self.store.blocks.max_memory() / 8
    }

    /// The partitions that had a block, and have none now.
    fn lost(&self, holders: &Holders) -> Vec<usize> {
        holders.missing().filter(|&partition| self.partitions[partition].is_some()).collect()
    }
}
