//! The default eviction policy.

use std::collections::{BTreeMap, HashMap};

use crate::{BlockId, EvictionPolicy};

/// Evicts the block that was least recently stored or read.
#[derive(Debug, Default)]
pub struct Lru {
    clock: u64,
    last_use: HashMap<BlockId, u64>,
    by_last_use: BTreeMap<u64, BlockId>,
}

impl EvictionPolicy for Lru {
    fn stored(&mut self, id: &BlockId, _size: u64) {
        self.used(id);
    }

    fn used(&mut self, id: &BlockId) {
        self.removed(id);
        self.clock += 1;
        self.last_use.insert(id.clone(), self.clock);
        self.by_last_use.insert(self.clock, id.clone());
    }

    fn removed(&mut self, id: &BlockId) {
        if let Some(time) = self.last_use.remove(id) {
            self.by_last_use.remove(&time);
        }
    }

    fn victims(&self) -> Box<dyn Iterator<Item = &BlockId> + '_> {
        Box::new(self.by_last_use.values())
    }
}
