//! Writing a block whose size is not known in advance.
//!
//! Chunks are *unrolled* into memory, each charged before it is kept. What happens when free
//! memory runs out depends on the level:
//!
//! - With a disk, the block goes on in a file. Only at the end, when its size is known to fit, is
//!   anything evicted to bring it back. So a block that can never fit evicts nothing.
//! - Without one there is nowhere to wait, so each chunk evicts what it needs. It stops if the
//!   chunks so far foretell a block beyond the whole budget. A partition that does outgrow that is
//!   remembered, and evicts nothing the next time.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, mem};

use super::block::Block;
use super::content::Content;
use super::eviction::Evict;
use super::node::Node;
use super::reader::{BlockReader, BlockSource};
use super::unstored::UnstoredChunks;
use crate::disk::DiskWriter;
use crate::memory::{HeldChunk, MemoryBlock, Meter};
use crate::{BlockGroup, BlockId, Chunk, Result, StorageError, WriteGuard};

/// A block's size is foretold once it holds one part in this many of the budget.
const TELLING_SHARE: u64 = 16;

/// A block being created. Dropping it abandons the block and leaves nothing.
pub struct BlockWriter {
    id: BlockId,
    node: Arc<Node>,
    state: State,
    /// What the chunks so far take, or would take, in memory.
    size: Meter,
    expected_chunks: u64,
    evict: Evict,
}

/// The data comes before the lock, so that it is gone before the next creator starts.
enum State {
    Unrolling(MemoryBlock, WriteGuard<Block>),
    Spilling(Box<DiskWriter>, WriteGuard<Block>),
    Refused(Box<UnstoredChunks>),
    Failed,
}

impl BlockWriter {
    pub(super) fn new(node: Arc<Node>, block: WriteGuard<Block>) -> Result<Self> {
        let id = block.id().clone();
        // Checked with the lock held, so that a migration that has begun either sees the block or
        // is seen here.
        if node.is_leaving() && !is_needed_by_running_tasks(&id) {
            return Err(StorageError::Leaving);
        }
        let evict = if block.level.use_disk() || node.oversized.lock().get(&id).is_some() {
            Evict::Nothing
        } else {
            Evict::Anything
        };
        let state = if block.level.use_memory() {
            let reservation = node.stores.memory.empty_reservation(block.level);
            State::Unrolling(MemoryBlock::new(reservation), block)
        } else {
            State::Spilling(block.start_file(&[])?.into(), block)
        };
        Ok(Self { id, node, state, size: Meter::default(), expected_chunks: 0, evict })
    }

    /// Says what the whole block will take in memory, so that room is made in one step, or
    /// nothing is evicted for it at all.
    pub fn expect_size(&mut self, bytes: u64) {
        if let State::Unrolling(memory, _) = &mut self.state
            && !self.node.reserve(&self.id, &mut memory.reservation, bytes, Evict::Anything)
        {
            self.evict = Evict::Nothing;
        }
    }

    /// Says how many chunks there will be at least, so that a block which is on course to outgrow the
    /// whole budget takes only free memory.
    pub fn expect_chunks(&mut self, count: usize) {
        self.expected_chunks = count as u64;
    }

    /// Appends a chunk. An error abandons the block.
    ///
    /// False means that the block does not fit and its level has no disk. Its lock is released,
    /// [`into_chunks`](Self::into_chunks) gives back every chunk up to and including this one,
    /// and later pushes are ignored.
    pub fn push(&mut self, chunk: Arc<dyn Chunk>) -> Result<bool> {
        self.push_held(HeldChunk::Value(chunk))
    }

    pub(super) fn push_held(&mut self, chunk: HeldChunk) -> Result<bool> {
        // An early return or a panic leaves `Failed`, so a block with a gap is never finished.
        self.state = match mem::replace(&mut self.state, State::Failed) {
            State::Unrolling(memory, block) => self.unroll(block, memory, chunk)?,
            State::Spilling(file, block) => self.spill(block, file, chunk)?,
            refused @ State::Refused(_) => refused,
            State::Failed => return Err(StorageError::Abandoned(self.id.clone())),
        };
        Ok(!matches!(self.state, State::Refused(_)))
    }

    /// Stores the block and opens it. `None` if it did not fit.
    pub fn finish(mut self) -> Result<Option<BlockReader>> {
        self.node.ensure_running()?;
        match mem::replace(&mut self.state, State::Failed) {
            State::Unrolling(mut memory, block) => {
                memory.reservation.shrink_to(self.size.total());
                block.memory_size.store(self.size.total(), Relaxed);
                Ok(Some(self.store_in_memory(block, memory)))
            }
            State::Spilling(file, block) => self.finish_file(block, *file).map(Some),
            State::Refused(_) => Ok(None),
            State::Failed => Err(StorageError::Abandoned(self.id)),
        }
    }

    /// Takes back the chunks of a block that [`push`](Self::push) refused, in order. For any other
    /// block this abandons it and returns `None`.
    pub fn into_chunks(self) -> Option<UnstoredChunks> {
        match self.state {
            State::Refused(chunks) => Some(*chunks),
            _ => None,
        }
    }

    fn unroll(
        &mut self,
        block: WriteGuard<Block>,
        mut memory: MemoryBlock,
        chunk: HeldChunk,
    ) -> Result<State> {
        let held = self.measure(&block, &chunk)?;
        if self.charge(&mut memory) {
            memory.push_compacted(held);
            return Ok(State::Unrolling(memory, block));
        }
        if block.level.use_disk() {
            memory.chunks.push(held);
            return Ok(State::Spilling(block.start_file(&memory.chunks)?.into(), block));
        }
        if self.size.total() > memory.reservation.pool().capacity && self.id.rdd().is_some() {
            self.node.oversized.lock().insert(self.id.clone(), ());
        }
        memory.chunks.push(chunk);
        let chunks = UnstoredChunks::new(block.codec.clone(), memory);
        Ok(State::Refused(chunks.into()))
    }

    fn spill(
        &mut self,
        block: WriteGuard<Block>,
        mut file: Box<DiskWriter>,
        chunk: HeldChunk,
    ) -> Result<State> {
        block.codec.write(&mut file, &self.measure(&block, &chunk)?)?;
        Ok(State::Spilling(file, block))
    }

    fn measure(&mut self, block: &Block, chunk: &HeldChunk) -> Result<HeldChunk> {
        let held = block.codec.hold(chunk, block.level)?;
        self.size.add(&held);
        Ok(held)
    }

    /// Makes the reservation cover the chunks so far. Room to grow is taken only if it is free.
    fn charge(&self, memory: &mut MemoryBlock) -> bool {
        let evict = if self.will_not_fit(memory) { Evict::Nothing } else { self.evict };
        let (reservation, size) = (&mut memory.reservation, self.size.total());
        let with_room_to_grow = if size <= self.node.unroll_threshold {
            self.node.unroll_threshold
        } else {
            size.saturating_add(size / 2)
        };
        let had_room = reservation.has_room_for(size);
        let is_charged = self.node.reserve(&self.id, reservation, size, evict);
        if is_charged && !had_room {
            reservation.keep_room_for(with_room_to_grow);
        }
        is_charged
    }

    /// Judged by the chunks in `memory` and the one in hand.
    fn will_not_fit(&self, memory: &MemoryBlock) -> bool {
        let (size, budget) = (self.size.total(), memory.reservation.pool().capacity);
        let mean = size / (memory.chunks.len() as u64 + 1);
        size > budget / TELLING_SHARE && mean.saturating_mul(self.expected_chunks) > budget
    }

    fn finish_file(&self, block: WriteGuard<Block>, file: DiskWriter) -> Result<BlockReader> {
        let disk = file.finish()?;
        let file = Content::Disk(disk.layout.open(&*self.node.stores.disk, &self.id)?);
        block.memory_size.store(self.size.total(), Relaxed);
        if let Some(memory) = self.node.load(&block, &file, Evict::Anything)? {
            drop((file, disk));
            return Ok(self.store_in_memory(block, memory));
        }
        block.keep_on_disk(disk);
        Ok(BlockReader::new(file, BlockSource::Disk, block.downgrade()))
    }

    fn store_in_memory(&self, block: WriteGuard<Block>, memory: MemoryBlock) -> BlockReader {
        self.node.oversized.lock().remove(&self.id);
        let content = Content::Memory(block.keep_in_memory(memory));
        BlockReader::new(content, BlockSource::Memory, block.downgrade())
    }
}

fn is_needed_by_running_tasks(id: &BlockId) -> bool {
    matches!(id.group(), Some(BlockGroup::Shuffle(_) | BlockGroup::Broadcast(_)))
        || matches!(
            id,
            BlockId::TaskResult { .. } | BlockId::TempLocal(_) | BlockId::TempShuffle(_)
        )
}

impl fmt::Debug for BlockWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockWriter")
            .field("id", &self.id)
            .field("size", &self.size.total())
            .finish_non_exhaustive()
    }
}
