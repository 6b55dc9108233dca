//! Reading a stored block.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;

use super::block::Block;
use super::content::Content;
use super::evictable::Evictable;
use crate::chunk::Wanted;
use crate::transfer::{HostFile, Origin};
use crate::{BlockCodec, BlockId, Chunk, ReadGuard, Result, ShipmentHeader, StorageError};

/// Where a lookup found a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockSource {
    /// In this node's memory.
    Memory,
    /// On this node's disk, even if the lookup then moved it into memory.
    Disk,
}

impl BlockSource {
    pub(super) fn of(content: &Content) -> Self {
        match content {
            Content::Memory(_) | Content::Evictable(_) => Self::Memory,
            Content::Disk(_) => Self::Disk,
        }
    }
}

/// An open block, which is neither evicted nor removed until this is dropped or
/// [unlocked](Self::unlocked).
///
/// A read that finds the block damaged makes the node and the master forget it.
pub struct BlockReader {
    // Before `block`, so that whoever gets the lock next can really free the memory.
    content: Content,
    source: BlockSource,
    block: ReadGuard<Block>,
}

impl BlockReader {
    pub(super) fn new(content: Content, source: BlockSource, block: ReadGuard<Block>) -> Self {
        Self { content, source, block }
    }

    /// Lets the block be evicted or removed while it is open, so that a long read keeps no memory
    /// from a computation. Reads then go on from the block's file, or find the block
    /// [lost](StorageError::is_block_lost) if it has none.
    #[must_use]
    pub fn unlocked(mut self) -> Self {
        if let Content::Memory(memory) = &self.content {
            self.content = Content::Evictable(Evictable::new(memory));
        }
        self.block.unlock();
        self
    }

    /// The block's id.
    pub fn id(&self) -> &BlockId {
        self.block.id()
    }

    /// The number of chunks.
    pub fn len(&self) -> usize {
        self.content.len()
    }

    /// Whether the block has no chunks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size in bytes of the copy being read.
    pub fn size(&self) -> u64 {
        self.content.size()
    }

    /// Where the block was found, or where a read has since had to follow it.
    pub fn source(&self) -> BlockSource {
        match &self.content {
            Content::Evictable(evictable) if evictable.has_left_memory() => BlockSource::Disk,
            _ => self.source,
        }
    }

    /// A whole chunk. From deserialized memory this only clones an `Arc`.
    pub fn chunk(&self, index: usize) -> Result<Arc<dyn Chunk>> {
        self.read(index, Wanted::All)
    }

    /// A chunk decoded from the `wanted` sections alone, or the whole chunk if it is in
    /// deserialized memory.
    pub fn chunk_sections(&self, index: usize, wanted: &[usize]) -> Result<Arc<dyn Chunk>> {
        self.read(index, Wanted::Only(wanted))
    }

    /// Removes the block now, as if it were damaged. Its other readers keep what they have open.
    pub fn forget(&self) {
        self.block.forget_block();
    }

    pub(super) fn adopt(&self, codec: &Arc<dyn BlockCodec>) {
        self.block.codec.adopt(codec);
    }

    /// Says that the block can be computed again, so that it is dropped rather than stand in the way
    /// when the disk is full or failing.
    pub fn mark_recomputable(&self) {
        self.block.mark_recomputable();
    }

    fn read(&self, index: usize, wanted: Wanted) -> Result<Arc<dyn Chunk>> {
        self.forget_if_lost(self.content.chunk(&self.block, index, wanted))
    }

    pub(super) fn sections(&self, index: usize, wanted: Wanted) -> Result<Vec<Option<Bytes>>> {
        self.forget_if_lost(self.content.sections(&self.block, index, wanted))
    }

    pub(super) fn header(&self, chunks: usize) -> ShipmentHeader {
        let origin = *self.block.origin.get_or_init(Origin::unique);
        ShipmentHeader {
            id: self.id().clone(),
            level: self.block.level,
            origin,
            chunks,
            file: None,
        }
    }

    /// `None` if the block is being read from memory.
    pub(super) fn host_file(&self) -> Option<HostFile> {
        matches!(self.content, Content::Disk(_)).then(|| self.block.host_file())?
    }

    /// Whether the block has been discarded for good, and not just moved to another node.
    pub(super) fn is_unwanted(&self) -> bool {
        self.block.is_discarded() && !self.block.has_moved.load(SeqCst)
    }

    fn forget_if_lost<T>(&self, read: Result<T>) -> Result<T> {
        if read.as_ref().is_err_and(StorageError::is_block_lost) {
            self.block.forget_block();
        }
        read
    }
}

impl fmt::Debug for BlockReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockReader")
            .field("id", self.id())
            .field("source", &self.source)
            .finish_non_exhaustive()
    }
}
