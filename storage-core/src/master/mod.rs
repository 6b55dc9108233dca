//! The calls between block managers and the master that knows where every block is.

mod directory;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Weak;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{BlockGroup, BlockId, Result, StorageLevel};
pub use directory::BlockManagerMaster;

/// Names one block manager, for as long as it runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BlockManagerId([u8; 16]);

impl BlockManagerId {
    /// An id that no other block manager has.
    pub fn unique() -> Self {
        Self(Uuid::new_v4().into_bytes())
    }
}

impl fmt::Display for BlockManagerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BlockManagerId({})", Uuid::from_bytes(self.0))
    }
}

/// Where a block is now on one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockStatus {
    /// The block's level, narrowed to the places that hold it now.
    pub level: StorageLevel,
    /// Its bytes in memory, or 0.
    pub memory_size: u64,
    /// Its bytes on disk, or 0.
    pub disk_size: u64,
}

/// One node's memory as the master sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    /// Records where a node now holds a block, or with `None` that it no longer does.
    fn update_block(&self, node: &BlockManagerId, id: &BlockId, status: Option<BlockStatus>);

    /// The nodes that have reported the block.
    async fn locations(&self, id: &BlockId) -> Result<Vec<BlockManagerId>>;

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
}
