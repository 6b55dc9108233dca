//! What holds after every step, and at the end.

use charcloth_storage_core::BlockId;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::model::{Demand, Machine, OFF_HEAP_BUDGET};
use crate::rule::{rule, wait};

impl Machine {
    /// Checks the blocks that a step took out of memory, and forgets those that had no disk.
    pub fn check_evictions(&mut self, mut residents: Vec<BlockId>, demand: &Demand) {
        residents.retain(|id| self.blocks.contains_key(id) && !self.is_in_memory(id));
        for id in residents {
            rule("only unlocked blocks of the same budget and another RDD are evicted", || {
                assert!(self.may_evict(demand, &id), "{id} was evicted for {demand:?}");
            });
            if !self.blocks[&id].level.use_disk() {
                self.blocks.remove(&id);
            }
        }
    }

    pub fn check_agreement(&self) {
        self.ids.iter().for_each(|id| self.check_block(id));
        let Self { node, computation, .. } = self;
        rule("blocks and computations stay inside the budgets", || {
            let taken = computation.held_by_blocks() + computation.held();
            assert_eq!(taken + node.free_memory(), computation.budget());
            assert!(self.off_heap_used() <= OFF_HEAP_BUDGET);
        });
        let residents = Vec::from_iter(self.residents().into_iter().map(|id| &self.blocks[&id]));
        rule("memory is charged for the blocks in it and their writers, and no more", || {
            let (used, stored) = (node.memory_used(), residents.iter().map(|b| b.size()).sum());
            assert!(used == stored || used > stored && !self.writers.is_empty(), "{used} bytes");
        });
        rule("the master knows the node's free memory", || {
            let reported = residents.iter().filter(|block| block.is_reported);
            let free = node.max_memory() - reported.map(|block| block.size()).sum::<u64>();
            assert_eq!(wait(node.master().memory_status()).unwrap()[node.id()].free, free);
        });
    }

    fn check_block(&self, id: &BlockId) {
        let (status, block) = (self.node.status(id), self.blocks.get(id));
        rule("a block is there until it is removed, or evicted with no disk to go to", || {
            assert_eq!(status.is_some(), block.is_some(), "whether {id} is there");
        });
        rule("a block is only where its level allows", || {
            if let Some((status, block)) = status.zip(block) {
                assert_eq!(status.level.flags() & !block.level.flags(), 0, "{id} is {status:?}");
            }
        });
        rule("the master's record of a block agrees with the node", || {
            let found = wait(self.node.master().block_status(id, false)).unwrap();
            let reported = status.filter(|_| block.is_some_and(|block| block.is_reported));
            assert_eq!(found.get(self.node.id()), reported.as_ref(), "{id}");
        });
        rule("the store holds the blocks that are on disk, and no others", || {
            let is_on_disk = status.is_some_and(|status| status.level.use_disk());
            if !self.writers.contains_key(id) {
                assert_eq!(self.store.open(id).is_ok(), is_on_disk, "whether it holds {id}");
            }
        });
    }

    /// Removes every block, or stops the node, while locks are still held. Then lets go of them.
    pub fn check_release(mut self, rng: &mut TestRng) {
        match rng.random() {
            true => self.node.stop(),
            false => self.ids.iter().for_each(|id| self.node.discard_block(id)),
        }
        self.readers.clear();
        self.writers.clear();
        let Self { node, store, ids, computation, .. } = self;
        let budget = computation.budget();
        drop(computation);
        rule("everything is freed in the end", || {
            assert_eq!((node.memory_used(), node.free_memory()), (0, budget));
            assert_eq!(ids.iter().find(|id| store.open(id).is_ok()), None);
            assert_eq!(wait(node.master().matching_blocks(&|_| true, false)).unwrap(), [].into());
        });
    }
}
