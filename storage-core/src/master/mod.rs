//! The calls between block managers and the master that knows where every block is.

mod directory;
mod index;
mod node;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Weak;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{BlockGroup, BlockId, Result, StorageLevel};
pub use directory::BlockManagerMaster;
pub use node::{BlockManagerId, NodeInfo, NodeRole};

/// Where a block is now on one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockStatus {
    /// The block's level, narrowed to the places that hold it now.
    pub level: StorageLevel,
    /// Its bytes in memory, or 0.
    pub memory_size: u64,
    /// Its bytes on disk, or 0.
    pub disk_size: u64,
}

/// One node's memory as the master sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryStatus {
    /// The on-heap and off-heap budgets together.
    pub total: u64,
    /// What reported blocks leave of the total.
    pub free: u64,
}

/// Chooses blocks by id.
pub type BlockFilter = dyn Fn(&BlockId) -> bool + Send + Sync;

/// The calls to the master. [`BlockManagerMaster`] answers them in the same process.
///
/// The synchronous calls are made during eviction and from `Drop`. They must not wait or call back
/// into a block manager, so a remote master queues them, in order. Its answers to the
/// other calls reflect all that was queued before them.
#[async_trait]
pub trait Master: Send + Sync {
    /// An RDD id that has not been given out before.
    fn new_rdd_id(&self) -> u32;

    /// A broadcast id that has not been given out before.
    fn new_broadcast_id(&self) -> u64;

    /// Adds a node, which holds nothing yet.
    fn register(&self, node: &BlockManagerId, max_memory: u64, endpoint: Weak<dyn StorageEndpoint>);

    /// Erases a node and its locations.
    fn unregister(&self, node: &BlockManagerId);

    /// Records a registered node's place and role. The default keeps neither.
    fn update_node(&self, _node: &BlockManagerId, _info: NodeInfo) {}

    /// Records where a node now holds a block, or with `None` that it no longer does.
    fn update_block(&self, node: &BlockManagerId, id: &BlockId, status: Option<BlockStatus>);

    /// The nodes that have reported the block.
    async fn locations(&self, id: &BlockId) -> Result<Vec<BlockManagerId>>;

    /// The [`locations`](Self::locations) in the order that `reader` should try them: its own host,
    /// its rack, then the rest, at random within each. The default is wholly random.
    async fn nearest_locations(
        &self,
        id: &BlockId,
        _reader: &BlockManagerId,
    ) -> Result<Vec<BlockManagerId>> {
        let mut nodes = self.locations(id).await?;
        fastrand::shuffle(&mut nodes);
        Ok(nodes)
    }

    /// Each registered node's place and role. The default takes all for executors on one host.
    async fn nodes(&self) -> Result<BTreeMap<BlockManagerId, NodeInfo>> {
        let nodes = self.memory_status().await?.into_keys();
        Ok(nodes.map(|node| (node, NodeInfo::default())).collect())
    }

    /// The block's status on each holder. `ask_nodes` finds unreported copies too.
    async fn block_status(
        &self,
        id: &BlockId,
        ask_nodes: bool,
    ) -> Result<BTreeMap<BlockManagerId, BlockStatus>>;

    /// The blocks that match. `ask_nodes` finds unreported ones too.
    async fn matching_blocks(
        &self,
        filter: &BlockFilter,
        ask_nodes: bool,
    ) -> Result<BTreeSet<BlockId>>;

    /// Each node's total and free memory.
    async fn memory_status(&self) -> Result<BTreeMap<BlockManagerId, MemoryStatus>>;

    /// Removes a block from the nodes that have reported it, and waits until it is gone.
    async fn remove_block(&self, id: &BlockId) -> Result<()>;

    /// Removes a group's blocks from every node but `spared`, and waits until they are gone.
    async fn remove_group(&self, group: BlockGroup, spared: Option<&BlockManagerId>) -> Result<()>;

    /// Removes a group's blocks from every node, without waiting for their readers.
    async fn discard_group(&self, group: BlockGroup) -> Result<()>;

    /// Removes an RDD's blocks from every node, and waits until they are gone.
    async fn remove_rdd(&self, rdd: u32) -> Result<()> {
        self.remove_group(BlockGroup::Rdd(rdd), None).await
    }

    /// Removes an RDD's blocks from every node, without waiting for their readers.
    async fn discard_rdd(&self, rdd: u32) -> Result<()> {
        self.discard_group(BlockGroup::Rdd(rdd)).await
    }

    /// Removes a shuffle's blocks from every node, without waiting for their readers.
    async fn discard_shuffle(&self, shuffle: u32) -> Result<()> {
        self.discard_group(BlockGroup::Shuffle(shuffle)).await
    }
}

/// The calls from the master to one block manager.
#[async_trait]
pub trait StorageEndpoint: Send + Sync {
    /// The block's status on this node, reported or not.
    async fn block_status(&self, id: &BlockId) -> Result<Option<BlockStatus>>;

    /// This node's blocks that match, reported or not.
    async fn matching_blocks(&self, filter: &BlockFilter) -> Result<Vec<BlockId>>;

    /// Removes a block, waiting for its readers.
    async fn remove_block(&self, id: &BlockId) -> Result<()>;

    /// Removes a group's blocks, waiting for their readers.
    async fn remove_group(&self, group: BlockGroup) -> Result<()>;

    /// Removes each of a group's blocks as soon as it is unlocked, without waiting.
    async fn discard_group(&self, group: BlockGroup) -> Result<()>;

    /// Replicates these blocks again, because a node that held them was lost. The default leaves
    /// them with the copies that they have.
    async fn restore_copies(&self, _ids: &[BlockId]) -> Result<()> {
        Ok(())
    }
}
