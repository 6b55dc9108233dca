//! A block manager, what is held of it, and what it should hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use charcloth_storage_core::{
    BlockId, BlockManager, BlockReader, BlockStore, BlockWriter, Chunk, ExecutionMemory,
    StorageLevel,
};
use proptest::test_runner::TestRng;

use crate::blocks::{Sections, block_id};

pub(super) const OFF_HEAP_BUDGET: u64 = 100;

pub(super) struct Machine {
    pub readers: Vec<BlockReader>,
    pub writers: BTreeMap<BlockId, (BlockWriter, Expected)>,
    pub computation: ExecutionMemory,
    pub node: Arc<BlockManager>,
    pub store: Arc<dyn BlockStore>,
    pub ids: Vec<BlockId>,
    pub blocks: BTreeMap<BlockId, Expected>,
    /// Blocks that were discarded while locked, and go with their last lock.
    pub discarded: BTreeSet<BlockId>,
}

pub(super) struct Expected {
    pub level: StorageLevel,
    pub content: Vec<Sections>,
    pub is_reported: bool,
}

impl Expected {
    pub fn size(&self) -> u64 {
        self.content.iter().map(|chunk| chunk.memory_size() as u64).sum()
    }

    pub fn assert_read_by(&self, reader: &BlockReader) {
        let chunk = |index| reader.chunk(index).unwrap().downcast_ref().cloned().unwrap();
        let found: Vec<Sections> = (0..reader.len()).map(chunk).collect();
        assert_eq!(found, self.content, "{} at {:?}", reader.id(), self.level);
    }
}

/// What a step wanted memory for.
#[derive(Debug)]
pub(super) enum Demand {
    Nothing,
    Block(BlockId, StorageLevel),
    Computation,
}

impl Machine {
    pub fn new(node: Arc<BlockManager>, store: Arc<dyn BlockStore>, rng: &mut TestRng) -> Self {
        Self {
            readers: Vec::new(),
            writers: BTreeMap::new(),
            computation: node.execution_memory(),
            node,
            store,
            ids: Vec::from_iter(BTreeSet::from_iter((0..12).map(|_| block_id(rng)))),
            blocks: BTreeMap::new(),
            discarded: BTreeSet::new(),
        }
    }

    pub fn is_locked(&self, id: &BlockId) -> bool {
        self.writers.contains_key(id) || self.readers.iter().any(|reader| reader.id() == id)
    }

    /// The blocks in memory.
    pub fn residents(&self) -> Vec<BlockId> {
        self.blocks.keys().filter(|id| self.is_in_memory(id)).cloned().collect()
    }

    pub fn is_in_memory(&self, id: &BlockId) -> bool {
        self.node.status(id).is_some_and(|status| status.level.use_memory())
    }

    /// Whether `demand` may evict a block that is in memory.
    pub fn may_evict(&self, demand: &Demand, victim: &BlockId) -> bool {
        let is_off_heap = self.blocks[victim].level.use_off_heap();
        !self.is_locked(victim)
            && match demand {
                Demand::Nothing => false,
                Demand::Computation => !is_off_heap,
                Demand::Block(id, level) => {
                    level.use_memory()
                        && level.use_off_heap() == is_off_heap
                        && !id.is_shuffle()
                        && (id.rdd().is_none() || id.rdd() != victim.rdd())
                }
            }
    }

    /// The bytes that `demand` could have: those that are free or spare, and those that it may evict.
    pub fn room_for(&self, demand: &Demand) -> u64 {
        let victims = self.residents().into_iter().filter(|id| self.may_evict(demand, id));
        let free = match demand {
            Demand::Block(_, level) if level.use_off_heap() => {
                OFF_HEAP_BUDGET - self.off_heap_used() + self.node.spare_memory(*level)
            }
            _ => self.node.free_memory() + self.node.spare_memory(StorageLevel::MEMORY_ONLY),
        };
        free + victims.map(|id| self.blocks[&id].size()).sum::<u64>()
    }

    pub fn off_heap_used(&self) -> u64 {
        self.node.memory_used() - self.computation.held_by_blocks()
    }

    /// Forgets the discarded blocks that are no longer locked.
    pub fn settle(&mut self) {
        for id in self.discarded.clone() {
            if !self.is_locked(&id) {
                self.discarded.remove(&id);
                self.blocks.remove(&id);
            }
        }
    }
}
