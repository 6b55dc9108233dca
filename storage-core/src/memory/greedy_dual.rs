//! An eviction policy that weighs what a block cost against the room that it takes.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use crate::{BlockId, EvictionPolicy};

/// Cao and Irani's GreedyDual-Size: evicts the block that saves the least time for each byte.
///
/// A block's credit is its cost per byte, on top of a floor that rises to the least credit whenever
/// a block leaves. Each read renews it, so a costly block that nobody reads is overtaken in the
/// end. Among blocks of the same cost per byte, the order is [`Lru`](crate::Lru)'s.
#[derive(Debug, Default)]
pub struct GreedyDualSize {
    floor: u128,
    clock: u64,
    blocks: HashMap<BlockId, Ranked>,
    by_rank: BTreeMap<Rank, BlockId>,
}

/// A credit, and the time of the last use.
type Rank = (u128, u64);

#[derive(Debug)]
struct Ranked {
    nanos_per_mib: u128,
    rank: Rank,
}

impl GreedyDualSize {
    fn rank(&mut self, id: &BlockId, nanos_per_mib: u128) {
        self.clock += 1;
        let rank = (self.floor.saturating_add(nanos_per_mib), self.clock);
        if let Some(old) = self.blocks.insert(id.clone(), Ranked { nanos_per_mib, rank }) {
            self.by_rank.remove(&old.rank);
        }
        self.by_rank.insert(rank, id.clone());
    }
}

impl EvictionPolicy for GreedyDualSize {
    fn stored(&mut self, id: &BlockId, size: u64) {
        self.stored_at_cost(id, size, Duration::ZERO);
    }

    fn stored_at_cost(&mut self, id: &BlockId, size: u64, cost: Duration) {
        self.rank(id, (cost.as_nanos() << 20) / u128::from(size.max(1)));
    }

    fn used(&mut self, id: &BlockId) {
        if let Some(block) = self.blocks.get(id) {
            self.rank(id, block.nanos_per_mib);
        }
    }

    fn removed(&mut self, id: &BlockId) {
        if let Some(block) = self.blocks.remove(id) {
            // Not this block's own credit: it may have been unpersisted, far ahead of its turn.
            self.floor = self.by_rank.keys().next().map_or(self.floor, |least| least.0);
            self.by_rank.remove(&block.rank);
        }
    }

    fn victims(&self) -> Box<dyn Iterator<Item = &BlockId> + '_> {
        Box::new(self.by_rank.values())
    }
}
