//! One copy of a block, in memory or on disk.

use std::sync::Arc;

use bytes::Bytes;

use super::block::Block;
use crate::chunk::Wanted;
use crate::disk::DiskReader;
use crate::memory::{HeldChunk, MemoryBlock};
use crate::{Chunk, Result, StorageError};

pub(super) enum Content {
    Memory(Arc<MemoryBlock>),
    Disk(DiskReader),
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
            Self::Disk(file) => file.len(),
        }
    }

    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Memory(memory) => memory.size(),
            Self::Disk(file) => file.size(),
        }
    }

    pub(super) fn chunk(
        &self,
        block: &Block,
        index: usize,
        wanted: Wanted,
    ) -> Result<Arc<dyn Chunk>> {
        match self {
            Self::Memory(memory) => block.codec.lend(held(block, memory, index)?, wanted),
            Self::Disk(file) => block.codec.decode(file.sections(&block.id, index, wanted)?),
        }
    }

    pub(super) fn sections(
        &self,
        block: &Block,
        index: usize,
        wanted: Wanted,
    ) -> Result<Vec<Option<Bytes>>> {
        match self {
            Self::Memory(memory) => {
                wanted.select(&block.id, &block.codec.sections(held(block, memory, index)?)?)
            }
            Self::Disk(file) => file.sections(&block.id, index, wanted),
        }
    }
}

fn held<'a>(block: &Block, memory: &'a MemoryBlock, index: usize) -> Result<&'a HeldChunk> {
    memory.chunks.get(index).ok_or_else(|| StorageError::NoSuchChunk(block.id.clone(), index))
}
