//! Opening a block, which may move it from disk back into memory.
//!
//! Two tables that are scanned in turn, and do not fit together, would evict each other on every
//! scan. So a block that has been read before displaces only blocks that have not been read since:
//! it comes back once it is in more demand than they are.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::block::Block;
use super::content::Content;
use super::eviction::Evict;
use super::node::Node;
use super::reader::{BlockReader, BlockSource};
use crate::chunk::Wanted;
use crate::memory::{HeldChunk, MemoryBlock, Meter};
use crate::{BlockId, ReadGuard, Result};

impl Node {
    /// `None` if another reader has just found the block damaged.
    pub(super) fn open(&self, block: ReadGuard<Block>) -> Result<Option<BlockReader>> {
        let found = self.find(&block).inspect_err(|_| block.forget_block())?;
        Ok(found.map(|(content, source)| BlockReader::new(content, source, block)))
    }

    /// Opens a block for a reader that is no reason to move it, such as another node.
    pub(super) async fn open_in_place(&self, id: &BlockId) -> Result<Option<BlockReader>> {
        let Some(block) = self.blocks.read(id).await else {
            return Ok(None);
        };
        let content = Content::of(&block).inspect_err(|_| block.forget_block())?;
        Ok(content.map(|content| {
            let source = BlockSource::of(&content);
            BlockReader::new(content, source, block)
        }))
    }

    fn find(&self, block: &Block) -> Result<Option<(Content, BlockSource)>> {
        let now = self.reads.fetch_add(1, Relaxed) + 1;
        let evict = match block.last_read.swap(now, Relaxed) {
            0 => Evict::Anything,
            previous_read => Evict::UnreadSince(previous_read),
        };
        let Some(content) = Content::of(block)? else {
            return Ok(None);
        };
        let promoted = match &content {
            Content::Disk(_) => self.promote(block, &content, evict)?,
            // A replica can be read as it is, so decoding it is not worth another block's place.
            Content::Memory(memory) if block.should_decode(memory) => {
                self.promote(block, &content, Evict::Nothing)?
            }
            Content::Memory(_) | Content::Evictable(_) => None,
        };
        let source = BlockSource::of(&content);
        Ok(Some((promoted.map_or(content, Content::Memory), source)))
    }

    fn promote(
        &self,
        block: &Block,
        content: &Content,
        evict: Evict,
    ) -> Result<Option<Arc<MemoryBlock>>> {
        // One reader loads the block, and the others use the old copy rather than wait.
        if block.promoting.swap(true, SeqCst) {
            return Ok(None);
        }
        let loaded = if block.is_loaded() { Ok(None) } else { self.load(block, content, evict) };
        let promoted = loaded.map(|memory| memory.map(|memory| block.keep_in_memory(memory)));
        block.promoting.store(false, SeqCst);
        promoted
    }

    /// Reads a whole block into memory, if its level allows and room for all of it can be made.
    /// A shuffle block is seldom read twice, so it stays on disk.
    pub(super) fn load(
        &self,
        block: &Block,
        content: &Content,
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
        let loads_values = block.loads_values();
        let mut size = Meter::default();
        for index in 0..content.len() {
            let sections = content.sections(block, index, Wanted::All)?;
            let chunk = if loads_values {
                HeldChunk::Value(block.codec.decode(sections)?)
            } else {
                HeldChunk::Sections(sections.into_iter().flatten().collect())
            };
            // A decoded chunk may be larger than the one that was encoded.
            size.add(&chunk);
            block.memory_size.fetch_max(size.total(), Relaxed);
            if !self.reserve(&block.id, &mut memory.reservation, size.total(), evict) {
                return Ok(None);
            }
            memory.chunks.push(chunk);
        }
        memory.reservation.shrink_to(size.total());
        Ok(Some(memory))
    }
}
