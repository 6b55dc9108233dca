//! Reading a block in memory without keeping it there.

use std::borrow::Cow;
use std::io;
use std::sync::OnceLock;

use super::block::Block;
use super::content::Place;
use crate::disk::DiskReader;
use crate::memory::MemoryBlock;
use crate::{Result, StorageError};

/// A block that was in memory when it was opened. Each chunk is taken from wherever it is by then.
pub(super) struct Evictable {
    pub(super) len: usize,
    pub(super) size: u64,
    /// Opened once the block has left memory.
    file: OnceLock<DiskReader>,
}

impl Evictable {
    pub(super) fn new(memory: &MemoryBlock) -> Self {
        Self { len: memory.chunks.len(), size: memory.size(), file: OnceLock::new() }
    }

    pub(super) fn has_left_memory(&self) -> bool {
        self.file.get().is_some()
    }

    pub(super) fn find(&self, block: &Block, index: usize) -> Result<Place<'_>> {
        if let Some(file) = self.file.get() {
            return Ok(Place::Disk(file));
        }
        if let Some(chunk) = block.chunk_in_memory(index) {
            return Ok(Place::Memory(Cow::Owned(chunk)));
        }
        let gone = || StorageError::Read(block.id.clone(), io::Error::other("it has been dropped"));
        let file = block.open_disk()?.ok_or_else(gone)?;
        Ok(Place::Disk(self.file.get_or_init(|| file)))
    }
}
