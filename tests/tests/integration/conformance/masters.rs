use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use charcloth_storage_core::*;
use charcloth_tests::block_manager::{self, Plugins};
use charcloth_tests::master;

use super::assert_caught;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    MissesMovesToDisk,
    KeepsStoppedNodes,
    SparesNoNode,
    NeverWaits,
}

struct Flawed(BlockManagerMaster, Flaw);

type Nodes<T> = Result<BTreeMap<BlockManagerId, T>>;

#[async_trait]
impl Master for Flawed {
    fn new_rdd_id(&self) -> u32 {
        self.0.new_rdd_id()
    }

    fn new_broadcast_id(&self) -> u64 {
        self.0.new_broadcast_id()
    }

    fn register(&self, node: &BlockManagerId, memory: u64, endpoint: Weak<dyn StorageEndpoint>) {
        self.0.register(node, memory, endpoint);
    }

    fn unregister(&self, node: &BlockManagerId) {
        if self.1 != Flaw::KeepsStoppedNodes {
            self.0.unregister(node);
        }
    }

    fn update_block(&self, node: &BlockManagerId, id: &BlockId, status: Option<BlockStatus>) {
        if self.1 != Flaw::MissesMovesToDisk || status.is_none_or(|now| now.level.use_memory()) {
            self.0.update_block(node, id, status);
        }
    }

    async fn locations(&self, id: &BlockId) -> Result<Vec<BlockManagerId>> {
        self.0.locations(id).await
    }

    async fn block_status(&self, id: &BlockId, ask: bool) -> Nodes<BlockStatus> {
        self.0.block_status(id, ask).await
    }

    async fn matching_blocks(&self, filter: &BlockFilter, ask: bool) -> Result<BTreeSet<BlockId>> {
        self.0.matching_blocks(filter, ask).await
    }

    async fn memory_status(&self) -> Nodes<MemoryStatus> {
        self.0.memory_status().await
    }

    async fn remove_block(&self, id: &BlockId) -> Result<()> {
        self.0.remove_block(id).await
    }

    async fn remove_group(&self, group: BlockGroup, spared: Option<&BlockManagerId>) -> Result<()> {
        match self.1 {
            Flaw::NeverWaits if spared.is_none() => self.0.discard_group(group).await,
            Flaw::SparesNoNode => self.0.remove_group(group, None).await,
            _ => self.0.remove_group(group, spared).await,
        }
    }

    async fn discard_group(&self, group: BlockGroup) -> Result<()> {
        self.0.discard_group(group).await
    }
}

#[test]
fn the_block_manager_master_conforms() {
    master::check(BlockManagerMaster::default);
    master::check_topology(BlockManagerMaster::default);
}

#[test]
fn a_master_that_keeps_no_topology_is_caught() {
    assert_caught("nodes gives each running node's latest place and role", || {
        master::check_topology(|| Flawed(BlockManagerMaster::default(), Flaw::NeverWaits));
    });
}

#[test]
fn a_flawed_master_is_caught() {
    for (flaw, rule) in [
        (Flaw::MissesMovesToDisk, "block_status is each holder's last report"),
        (Flaw::KeepsStoppedNodes, "a running node's free memory"),
        (Flaw::SparesNoNode, "remove_group waits for all but the spared node"),
        (Flaw::NeverWaits, "remove_group waits for all but the spared node"),
    ] {
        assert_caught(rule, || master::check(|| Flawed(BlockManagerMaster::default(), flaw)));
    }
}

#[test]
fn the_model_catches_a_master_that_misses_reports() {
    let master = || Arc::new(Flawed(BlockManagerMaster::default(), Flaw::MissesMovesToDisk));
    assert_caught("the master's record of a block agrees with the node", || {
        block_manager::check(|| Plugins { master: master(), ..Plugins::default() });
    });
}
