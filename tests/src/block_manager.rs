//! A state machine that drives a [`BlockManager`] with your plug-ins, against a simple model.
//!
//! Each case takes random steps on a node that is short of memory: puts, creations that finish or
//! are abandoned, reads, held locks, computations, lost files, discards and removals, at all levels.
//! After every step:
//!
//! - A block that is read has the content that it was given.
//! - The budgets are kept, and every byte of them is accounted for.
//! - Only a step that needs memory evicts, and never a locked block or one of the newcomer's RDD.
//! - A block whose level has a disk is not lost, and a removed block is gone.
//! - A request that unlocked blocks can cover is not refused.
//! - The master and the store's files agree with the node.
//!
//! At the end, everything is freed. The model leaves the choice of victims to the policy.

mod invariants;
mod model;
mod steps;

use std::sync::Arc;

use charcloth_storage_core::{
    BlockManager, BlockManagerMaster, BlockStore, DiskBlockManager, DiskStore, EvictionPolicy, Lru,
    Master,
};

use crate::{for_seeds, pick};
use model::{Machine, OFF_HEAP_BUDGET};

/// The plug-ins of one node. Those that you leave to [`Default`] are the built-in ones.
pub struct Plugins {
    /// An empty store.
    pub store: Arc<dyn BlockStore>,
    /// A policy that knows no blocks.
    pub policy: Box<dyn EvictionPolicy>,
    /// A master with no nodes.
    pub master: Arc<dyn Master>,
}

impl Default for Plugins {
    fn default() -> Self {
        let folders = DiskBlockManager::new(vec![std::env::temp_dir()], 1);
        Self {
            store: Arc::new(DiskStore::new(folders.expect("a temporary directory"))),
            policy: Box::new(Lru::default()),
            master: Arc::new(BlockManagerMaster::default()),
        }
    }
}

/// Runs the state machine with new plug-ins for each case, and panics if it leaves the model.
pub fn check(new_plugins: impl Fn() -> Plugins) {
    for_seeds(48, |rng| {
        let Plugins { store, policy, master } = new_plugins();
        let builder = BlockManager::builder()
            .memory(pick(rng, &[0, 150, 150, 300, 300]))
            .off_heap_memory(OFF_HEAP_BUDGET)
            .unroll_threshold(pick(rng, &[0, 40, 1 << 20]))
            .block_store(store.clone())
            .eviction_policy(policy)
            .master(master);
        let mut machine = Machine::new(builder.build().unwrap(), store, rng);
        for _ in 0..120 {
            let before = machine.residents();
            let demand = machine.step(rng);
            machine.check_evictions(before, &demand);
            machine.check_agreement();
        }
        machine.check_release(rng);
    });
}
