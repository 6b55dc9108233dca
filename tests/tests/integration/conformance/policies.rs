use std::collections::BTreeMap;

use charcloth_storage_core::{BlockId, EvictionPolicy, GreedyDualSize, Lru};
use charcloth_tests::block_manager::{self, Plugins};
use charcloth_tests::eviction_policy;

use super::assert_caught;

/// Evicts the largest block first, and loses one of any two that are equally large.
#[derive(Default)]
struct LargestFirst(BTreeMap<u64, BlockId>);

impl EvictionPolicy for LargestFirst {
    fn stored(&mut self, id: &BlockId, size: u64) {
        self.0.insert(size, id.clone());
    }

    fn used(&mut self, _: &BlockId) {}

    fn removed(&mut self, id: &BlockId) {
        self.0.retain(|_, other| other != id);
    }

    fn victims(&self) -> Box<dyn Iterator<Item = &BlockId> + '_> {
        Box::new(self.0.values().rev())
    }
}

#[test]
fn lru_conforms() {
    eviction_policy::check(Lru::default);
}

#[test]
fn greedy_dual_size_conforms() {
    eviction_policy::check(GreedyDualSize::default);
    block_manager::check(|| Plugins {
        policy: Box::<GreedyDualSize>::default(),
        ..Plugins::default()
    });
}

#[test]
fn a_policy_that_loses_ties_is_caught() {
    assert_caught("a stored block joins the victims", || {
        eviction_policy::check(LargestFirst::default);
    });
}

#[test]
fn the_model_catches_a_policy_that_hides_blocks_from_eviction() {
    let plugins = || Plugins { policy: Box::<LargestFirst>::default(), ..Plugins::default() };
    assert_caught("a computation gets what is free or unlocked", || block_manager::check(plugins));
}
