//! The state that a block manager shares with its writers and its master.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};

use async_trait::async_trait;
use tokio::sync::Semaphore;

use super::block::{Block, Stores};
use super::reader::BlockReader;
use crate::group::BlockMap;
use crate::sync::{AtomicBool, AtomicU64, Mutex};
use crate::{
    BlockFilter, BlockGroup, BlockId, BlockInfoManager, BlockStatus, BlockTransfer, Result,
    StorageEndpoint, StorageError, StorageLevel,
};

pub(super) struct Node {
    pub(super) stores: Arc<Stores>,
    pub(super) blocks: BlockInfoManager<Block>,
    pub(super) unroll_threshold: u64,
    /// Counts reads, and so orders them.
    pub(super) reads: AtomicU64,
    /// Partitions that have outgrown a whole budget. Nothing is evicted for them again.
    pub(super) oversized: Mutex<BlockMap<()>>,
    pub(super) transfer: Arc<dyn BlockTransfer>,
    pub(super) uploads: Arc<Semaphore>,
    replication_warning: Once,
    stopped: AtomicBool,
}

impl Node {
    pub(super) fn new(
        stores: Stores,
        unroll_threshold: u64,
        transfer: Arc<dyn BlockTransfer>,
        max_uploads: usize,
    ) -> Self {
        Self {
            stores: Arc::new(stores),
            blocks: BlockInfoManager::new(|_, block: &Block| block.clear()),
            unroll_threshold,
            reads: AtomicU64::new(0),
            oversized: Mutex::default(),
            transfer,
            uploads: Arc::new(Semaphore::new(max_uploads.min(Semaphore::MAX_PERMITS))),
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

    pub(super) async fn get(&self, id: &BlockId) -> Result<Option<BlockReader>> {
        self.ensure_running()?;
        match self.blocks.read(id).await {
            Some(block) => self.open(block),
            None => Ok(None),
        }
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

    pub(super) fn discard(&self, id: &BlockId) {
        self.oversized.lock().remove(id);
        self.blocks.discard(id);
    }

    pub(super) async fn remove_all(&self, group: BlockGroup) {
        // Discarding first frees the unlocked blocks at once, and outlasts a cancelled wait.
        self.discard_all(group);
        for id in self.blocks.ids_in(group) {
            self.remove(&id).await;
        }
    }

    pub(super) fn discard_all(&self, group: BlockGroup) {
        self.oversized.lock().remove_group(group);
        self.blocks.ids_in(group).iter().for_each(|id| self.blocks.discard(id));
    }

    pub(super) fn stop(&self) {
        if !self.stopped.swap(true, Ordering::SeqCst) {
            self.stores.master.unregister(&self.stores.node);
            self.transfer.unregister(&self.stores.node);
            self.uploads.close();
            self.blocks.ids(|_| true).iter().for_each(|id| self.blocks.discard(id));
            self.stores.disk.stop();
        }
    }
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

    async fn remove_group(&self, group: BlockGroup) -> Result<()> {
        self.remove_all(group).await;
        Ok(())
    }

    async fn discard_group(&self, group: BlockGroup) -> Result<()> {
        self.discard_all(group);
        Ok(())
    }
}
