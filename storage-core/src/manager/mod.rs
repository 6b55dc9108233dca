//! The block manager, which joins the locks, the stores and the master.
//!
//! Mutexes nest in one order: a block's copies, the memory store, the lock table, a block's lock.
//! None of them is held across I/O or an `await`.

mod block;
mod builder;
mod codec;
mod compute;
mod content;
mod evictable;
mod eviction;
mod execution;
mod node;
mod promotion;
mod reader;
mod reclaim;
mod remote;
mod unstored;
mod writer;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::{HeldChunk, Meter};
use crate::{
    BlockCodec, BlockGroup, BlockId, BlockManagerId, BlockStatus, BlockTransfer, Chunk,
    CreationLock, Master, Result, StorageLevel,
};
use block::Block;
pub use builder::BlockManagerBuilder;
pub use compute::BlockChunks;
pub use execution::ExecutionMemory;
use node::Node;
pub use reader::{BlockReader, BlockSource};
pub use remote::{BlockServer, Decommissioned, MigrationSettings, RemoteChunks, Upload};
pub use unstored::UnstoredChunks;
pub use writer::BlockWriter;

/// Stores one node's blocks in memory and on disk. Dropping it stops it.
pub struct BlockManager {
    node: Arc<Node>,
}

/// The outcome of asking to create a block.
#[derive(Debug)]
pub enum Creation {
    /// The block was already there, or another task has just written it.
    Exists(BlockReader),
    /// The caller writes it, and other tasks that ask for it wait.
    New(BlockWriter),
}

impl BlockManager {
    /// Starts from the default settings.
    pub fn builder() -> BlockManagerBuilder {
        BlockManagerBuilder::default()
    }

    /// This node's name at the master.
    pub fn id(&self) -> &BlockManagerId {
        &self.node.stores.node
    }

    /// The master that this node reports to.
    pub fn master(&self) -> &Arc<dyn Master> {
        &self.node.stores.master
    }

    /// How this node fetches blocks from others.
    pub fn transfer(&self) -> &Arc<dyn BlockTransfer> {
        &self.node.transfer
    }

    /// An RDD id that the master has not given out before.
    pub fn new_rdd_id(&self) -> u32 {
        self.master().new_rdd_id()
    }

    /// Opens a block from memory or disk, after waiting for its writer if it has one.
    ///
    /// A block that cannot be read is an error once, and absent from then on.
    pub async fn get(&self, id: &BlockId) -> Result<Option<BlockReader>> {
        self.node.get(id, None).await
    }

    /// Like [`get`](Self::get), but also reads a block that came from another node, and so has no
    /// codec yet. It keeps `codec`, and if its level asks for values it is decoded once.
    pub async fn get_as(
        &self,
        id: &BlockId,
        codec: Arc<dyn BlockCodec>,
    ) -> Result<Option<BlockReader>> {
        self.node.get(id, Some(&codec)).await
    }

    /// Like [`get_as`](Self::get_as), for a look that shows no demand for the block, such as a
    /// sample. It neither brings the block back from disk nor helps a later read to do so.
    pub async fn peek(
        &self,
        id: &BlockId,
        codec: Arc<dyn BlockCodec>,
    ) -> Result<Option<BlockReader>> {
        self.node.ensure_running()?;
        Ok(self.node.open_in_place(id).await?.inspect(|reader| reader.adopt(&codec)))
    }

    /// Opens the block, or makes the caller its one writer if no copy can be opened.
    pub async fn create(
        &self,
        id: BlockId,
        level: StorageLevel,
        codec: Arc<dyn BlockCodec>,
    ) -> Result<Creation> {
        self.open_or_create(id, level, codec, true).await
    }

    /// Like [`create`](Self::create), but the master is never told of a new block.
    pub async fn create_unreported(
        &self,
        id: BlockId,
        level: StorageLevel,
        codec: Arc<dyn BlockCodec>,
    ) -> Result<Creation> {
        self.open_or_create(id, level, codec, false).await
    }

    /// Stores chunks that are already at hand, and keeps no lock. False if they did not fit.
    ///
    /// If the block exists or is being written, this succeeds at once and changes nothing.
    pub fn put(
        &self,
        id: BlockId,
        level: StorageLevel,
        codec: Arc<dyn BlockCodec>,
        chunks: &[Arc<dyn Chunk>],
    ) -> Result<bool> {
        self.node.accept(level)?;
        let block = Block::new(id.clone(), level, Some(codec), true, self.node.stores.clone());
        let Some(block) = self.node.blocks.try_create(&id, block) else {
            return Ok(true);
        };
        let mut writer = BlockWriter::new(self.node.clone(), block)?;
        if level.keeps_values() {
            let mut size = Meter::default();
            chunks.iter().for_each(|chunk| size.add(&HeldChunk::Value(chunk.clone())));
            writer.expect_size(size.total());
        }
        for chunk in chunks {
            writer.push(chunk.clone())?;
        }
        Ok(writer.finish()?.is_some())
    }

    /// Where the block is now. `None` if it is absent or still being written.
    pub fn status(&self, id: &BlockId) -> Option<BlockStatus> {
        self.node.status(id)
    }

    /// Removes a block from this node, after waiting for its readers.
    pub async fn remove_block(&self, id: &BlockId) {
        self.node.remove(id).await;
    }

    /// Removes an RDD's blocks from this node, and waits until they are gone.
    pub async fn remove_rdd(&self, rdd: u32) {
        self.node.remove_all(BlockGroup::Rdd(rdd)).await;
    }

    /// Removes a block from this node now if it is unlocked, and otherwise when its last reader or
    /// writer is dropped. It waits for no lock and needs no runtime, so `Drop` may call it.
    pub fn discard_block(&self, id: &BlockId) {
        self.node.discard(id);
    }

    /// [Discards](Self::discard_block) each of a group's blocks on this node.
    pub fn discard_group(&self, group: BlockGroup) {
        self.node.discard_all(group);
    }

    /// [Discards](Self::discard_block) each of an RDD's blocks on this node.
    pub fn discard_rdd(&self, rdd: u32) {
        self.discard_group(BlockGroup::Rdd(rdd));
    }

    /// The bytes held by blocks and by writers, on and off heap.
    pub fn memory_used(&self) -> u64 {
        self.node.stores.memory.used()
    }

    /// The bytes of the on-heap budget that neither blocks nor computations hold.
    pub fn free_memory(&self) -> u64 {
        self.node.stores.memory.on_heap.free()
    }

    /// The bytes of `level`'s budget that writers hold only as room to grow, and lose to whoever is
    /// short.
    pub fn spare_memory(&self, level: StorageLevel) -> u64 {
        self.node.stores.memory.empty_reservation(level).pool().spare()
    }

    /// The on-heap and off-heap budgets together.
    pub fn max_memory(&self) -> u64 {
        self.node.stores.memory.capacity()
    }

    /// Opens an account through which computations share the on-heap budget with the blocks.
    pub fn execution_memory(&self) -> ExecutionMemory {
        ExecutionMemory::new(self.node.clone())
    }

    /// The bytes of blocks that this node has sent to others.
    pub fn bytes_served(&self) -> u64 {
        self.node.bytes_served.load(Relaxed)
    }

    /// Stops taking replicas and new blocks, which fail with
    /// [`Leaving`](crate::StorageError::Leaving). What running tasks need in order to finish is
    /// still taken: their shuffle output, results, temporary blocks and broadcasts.
    pub fn start_leaving(&self) {
        self.node.start_leaving();
    }

    /// Whether [`start_leaving`](Self::start_leaving) has been called.
    pub fn is_leaving(&self) -> bool {
        self.node.is_leaving()
    }

    /// Discards every block, removes the folders and leaves the master. Later reads and writes
    /// fail with [`Stopped`](crate::StorageError::Stopped).
    pub fn stop(&self) {
        self.node.stop();
    }

    async fn open_or_create(
        &self,
        id: BlockId,
        level: StorageLevel,
        codec: Arc<dyn BlockCodec>,
        tell_master: bool,
    ) -> Result<Creation> {
        let node = &self.node;
        let new_block =
            || Block::new(id.clone(), level, Some(codec.clone()), tell_master, node.stores.clone());
        loop {
            node.accept(level)?;
            match node.blocks.create(&id, new_block).await {
                CreationLock::New(block) => {
                    return BlockWriter::new(node.clone(), block).map(Creation::New);
                }
                CreationLock::Exists(block) => {
                    block.codec.adopt(&codec);
                    match node.open(block) {
                        Ok(Some(reader)) => return Ok(Creation::Exists(reader)),
                        Ok(None) => {}
                        Err(error) => tracing::warn!("{error}; it will be computed again"),
                    }
                }
            }
        }
    }
}

impl Drop for BlockManager {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for BlockManager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockManager")
            .field("id", self.id())
            .field("memory_used", &self.memory_used())
            .field("max_memory", &self.max_memory())
            .finish()
    }
}
