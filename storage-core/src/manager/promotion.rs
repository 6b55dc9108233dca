//! Opening a block, which may move it from disk back into memory.
//!
//! Two tables that are scanned in turn, and do not fit together, would evict each other on every
//! scan. So a block that has been read before displaces only blocks that have not been read since:
//! it comes back once it is in more demand than they are.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::block::Block;
use super::eviction::Evict;
use super::node::Node;
use super::reader::{BlockReader, BlockSource, Content};
use crate::chunk::Wanted;
use crate::disk::DiskReader;
use crate::memory::{HeldChunk, MemoryBlock};
use crate::{ReadGuard, Result};

impl Node {
    /// `None` if another reader has just found the block damaged.
    pub(super) fn open(&self, block: ReadGuard<Block>) -> Result<Option<BlockReader>> {
        let found = self.find(&block).inspect_err(|_| block.forget_block())?;
        Ok(found.map(|(content, source)| BlockReader::new(content, source, block)))
    }

    fn find(&self, block: &Block) -> Result<Option<(Content, BlockSource)>> {
        let now = self.reads.fetch_add(1, Relaxed) + 1;
        let evict = match block.last_read.swap(now, Relaxed) {
            0 => Evict::Anything,
            previous_read => Evict::UnreadSince(previous_read),
        };
        if let Some(memory) = block.read_memory() {
            return Ok(Some((Content::Memory(memory), BlockSource::Memory)));
        }
        let Some(file) = block.open_disk()? else {
            return Ok(None);
        };
        let promoted = self.promote(block, &file, evict)?;
        Ok(Some((promoted.map_or(Content::Disk(file), Content::Memory), BlockSource::Disk)))
    }

    fn promote(
        &self,
        block: &Block,
        file: &DiskReader,
        evict: Evict,
    ) -> Result<Option<Arc<MemoryBlock>>> {
        // One reader loads the block, and the others use the disk rather than wait.
        if block.promoting.swap(true, SeqCst) {
            return Ok(None);
        }
        let loaded = if block.is_in_memory() { Ok(None) } else { self.load(block, file, evict) };
        let promoted = loaded.map(|memory| memory.map(|memory| block.keep_in_memory(memory)));
        block.promoting.store(false, SeqCst);
        promoted
    }

    /// Reads a whole block into memory, if its level allows and room for all of it can be made.
    /// A shuffle block is seldom read twice, so it stays on disk.
    pub(super) fn load(
        &self,
        block: &Block,
        file: &DiskReader,
        evict: Evict,
    ) -> Result<Option<MemoryBlock>> {
        let mut memory = MemoryBlock::new(self.stores.memory.empty_reservation(block.level));
        let expected = block.memory_size.load(Relaxed);
        if !block.level.use_memory()
            || block.id.is_shuffle()
            || !self.reserve(&block.id, &mut memory.reservation, expected, evict)
        {
            return Ok(None);
        }
        let mut size = 0;
        for index in 0..file.len() {
            let sections = file.sections(&block.id, index, Wanted::All)?;
            let chunk = if block.level.keeps_values() {
                HeldChunk::Value(block.codec.decode(sections)?)
            } else {
                HeldChunk::Sections(sections.into_iter().flatten().collect())
            };
            // A decoded chunk may be larger than the one that was encoded.
            size += chunk.size();
            block.memory_size.fetch_max(size, Relaxed);
            if !self.reserve(&block.id, &mut memory.reservation, size, evict) {
                return Ok(None);
            }
            memory.chunks.push(chunk);
        }
        memory.reservation.shrink_to(size);
        Ok(Some(memory))
    }
}
