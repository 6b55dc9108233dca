//! The state that a block manager shares with its writers and its master.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};

use async_trait::async_trait;
use tokio::sync::Semaphore;

use super::block::{Block, Stores};
use super::reader::BlockReader;
use super::remote::Peers;
use crate::group::BlockMap;
use crate::sync::{AtomicBool, AtomicU64, Mutex};
use crate::{
    BlockCodec, BlockFilter, BlockGroup, BlockId, BlockInfoManager, BlockStatus, BlockTransfer,
    NodeInfo, NodeRole, Result, StorageEndpoint, StorageError, StorageLevel,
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
    pub(super) bytes_served: Arc<AtomicU64>,
    pub(super) peers: Peers,
    pub(super) replication_warning: Once,
    leaving: AtomicBool,
    stopped: AtomicBool,
}

impl Node {
    pub(super) fn new(
        stores: Stores,
        unroll_threshold: u64,
        transfer: Arc<dyn BlockTransfer>,
        max_uploads: usize,
        peers: Peers,
    ) -> Self {
        Self {
            stores: Arc::new(stores),
            blocks: BlockInfoManager::new(|_, block: &Block| block.clear()),
            unroll_threshold,
            reads: AtomicU64::new(0),
            oversized: Mutex::default(),
            transfer,
            uploads: Arc::new(Semaphore::new(max_uploads.min(Semaphore::MAX_PERMITS))),
            bytes_served: Arc::new(AtomicU64::new(0)),
            peers,
            replication_warning: Once::new(),
            leaving: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
        }
    }

    pub(super) fn ensure_running(&self) -> Result<()> {
        if self.stopped.load(Ordering::SeqCst) {
            return Err(StorageError::Stopped);
        }
        Ok(())
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.leaving.load(Ordering::SeqCst)
    }

    pub(super) fn start_leaving(&self) {
        self.leaving.store(true, Ordering::SeqCst);
        let info = NodeInfo { role: NodeRole::Leaving, ..self.peers.here.clone() };
        self.stores.master.update_node(&self.stores.node, info);
    }

    pub(super) fn accept(&self, level: StorageLevel) -> Result<()> {
        self.ensure_running()?;
        if !level.is_valid() {
            return Err(StorageError::InvalidLevel(level));
        }
        Ok(())
    }

    pub(super) async fn get(
        &self,
        id: &BlockId,
        codec: Option<&Arc<dyn BlockCodec>>,
    ) -> Result<Option<BlockReader>> {
        self.ensure_running()?;
        let Some(block) = self.blocks.read(id).await else {
            return Ok(None);
        };
        if let Some(codec) = codec {
            block.codec.adopt(codec);
        }
        self.open(block)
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

    async fn restore_copies(&self, ids: &[BlockId]) -> Result<()> {
        self.replicate_again(ids).await;
        Ok(())
    }
}
