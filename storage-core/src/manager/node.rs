//! The state that a block manager shares with its writers and its master.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Once};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::block::{Block, Stores};
use crate::{
    BlockFilter, BlockId, BlockInfoManager, BlockStatus, Result, StorageEndpoint, StorageError,
    StorageLevel,
};

pub(super) struct Node {
    pub(super) stores: Arc<Stores>,
    pub(super) blocks: BlockInfoManager<Block>,
    pub(super) unroll_threshold: u64,
    /// Counts reads, and so orders them.
    pub(super) reads: AtomicU64,
    /// Partitions that have outgrown a whole budget. Nothing is evicted for them again.
    pub(super) oversized: Mutex<HashSet<BlockId>>,
    replication_warning: Once,
    stopped: AtomicBool,
}

impl Node {
    pub(super) fn new(stores: Stores, unroll_threshold: u64) -> Self {
        Self {
            stores: Arc::new(stores),
            blocks: BlockInfoManager::new(|_, block: &Block| block.clear()),
            unroll_threshold,
            reads: AtomicU64::new(0),
            oversized: Mutex::default(),
            replication_warning: Once::new(),
            stopped: AtomicBool::new(false),
        }
    }

    pub(super) fn ensure_running(&self) -> Result<()> {
        if self.stopped.load(Ordering::SeqCst) {
            return Err(StorageError::Stopped);
        }
        Ok(())
    }

    pub(super) fn accept(&self, level: StorageLevel) -> Result<()> {
        self.ensure_running()?;
        if !level.is_valid() {
            return Err(StorageError::InvalidLevel(level));
        }
        if level.replication() > 1 {
            self.replication_warning.call_once(|| {
                let copies = level.replication();
                tracing::warn!("{level:?} asks for {copies} copies, but with no peers one is kept");
            });
        }
        Ok(())
    }

    pub(super) fn status(&self, id: &BlockId) -> Option<BlockStatus> {
        self.blocks.inspect(id, Block::status).flatten()
    }

    pub(super) async fn remove(&self, id: &BlockId) {
        self.oversized.lock().remove(id);
        if let Some(guard) = self.blocks.write(id).await {
            guard.remove();
        }
    }

    pub(super) async fn remove_all(&self, matches: impl Fn(&BlockId) -> bool) {
        // Discarding first frees the unlocked blocks at once, and outlasts a cancelled wait.
        self.discard_all(&matches);
        for id in self.blocks.ids(&matches) {
            self.remove(&id).await;
        }
    }

    pub(super) fn discard_all(&self, matches: impl Fn(&BlockId) -> bool) {
        self.oversized.lock().retain(|id| !matches(id));
        for id in self.blocks.ids(matches) {
            self.blocks.discard(&id);
        }
    }

    pub(super) fn stop(&self) {
        if !self.stopped.swap(true, Ordering::SeqCst) {
            self.stores.master.unregister(&self.stores.node);
            self.discard_all(|_| true);
            self.stores.disk.stop();
        }
    }
}

pub(super) fn partitions_of(rdd: u32) -> impl Fn(&BlockId) -> bool {
    move |id| id.rdd() == Some(rdd)
}

#[async_trait]
impl StorageEndpoint for Node {
    async fn block_status(&self, id: &BlockId) -> Result<Option<BlockStatus>> {
        Ok(self.status(id))
    }

    async fn matching_blocks(&self, filter: &BlockFilter) -> Result<Vec<BlockId>> {
        let mut ids = self.blocks.ids(filter);
        ids.retain(|id| self.status(id).is_some());
        Ok(ids)
    }

    async fn remove_block(&self, id: &BlockId) -> Result<()> {
        self.remove(id).await;
        Ok(())
    }

    async fn remove_rdd(&self, rdd: u32) -> Result<()> {
        self.remove_all(partitions_of(rdd)).await;
        Ok(())
    }

    async fn discard_rdd(&self, rdd: u32) -> Result<()> {
        self.discard_all(partitions_of(rdd));
        Ok(())
    }
}
