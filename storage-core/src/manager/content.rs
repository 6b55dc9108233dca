//! One copy of a block, in memory or on disk.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;

use super::block::Block;
use super::evictable::Evictable;
use crate::chunk::Wanted;
use crate::disk::DiskReader;
use crate::memory::{HeldChunk, MemoryBlock};
use crate::{Chunk, Result, StorageError};

pub(super) enum Content {
    Memory(Arc<MemoryBlock>),
    Evictable(Evictable),
    Disk(DiskReader),
}

/// Where one chunk is.
pub(super) enum Place<'a> {
    Memory(Cow<'a, HeldChunk>),
    Disk(&'a DiskReader),
}

impl Content {
    /// The block's best copy, where it is.
    pub(super) fn of(block: &Block) -> Result<Option<Self>> {
        match block.read_memory() {
            Some(memory) => Ok(Some(Self::Memory(memory))),
            None => Ok(block.open_disk()?.map(Self::Disk)),
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Memory(memory) => memory.chunks.len(),
            Self::Evictable(evictable) => evictable.len,
            Self::Disk(file) => file.len(),
        }
    }

    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Memory(memory) => memory.size(),
            Self::Evictable(evictable) => evictable.size,
            Self::Disk(file) => file.size(),
        }
    }

    pub(super) fn chunk(
        &self,
        block: &Block,
        index: usize,
        wanted: Wanted,
    ) -> Result<Arc<dyn Chunk>> {
        match self.find(block, index)? {
            Place::Memory(chunk) => block.codec.lend(&chunk, wanted),
            Place::Disk(file) => block.codec.decode(file.sections(&block.id, index, wanted)?),
        }
    }

    pub(super) fn sections(
        &self,
        block: &Block,
        index: usize,
        wanted: Wanted,
    ) -> Result<Vec<Option<Bytes>>> {
        match self.find(block, index)? {
            Place::Memory(chunk) => wanted.select(&block.id, &block.codec.sections(&chunk)?),
            Place::Disk(file) => file.sections(&block.id, index, wanted),
        }
    }

    fn find(&self, block: &Block, index: usize) -> Result<Place<'_>> {
        let place = match self {
            Self::Memory(memory) => memory.chunks.get(index).map(Cow::Borrowed).map(Place::Memory),
            Self::Evictable(evictable) if index < evictable.len => {
                Some(evictable.find(block, index)?)
            }
            Self::Evictable(_) => None,
            Self::Disk(file) => Some(Place::Disk(file)),
        };
        place.ok_or_else(|| StorageError::NoSuchChunk(block.id.clone(), index))
    }
}
