//! A block's codec, with errors that name the block.

use std::sync::Arc;

use bytes::Bytes;

use crate::chunk::Wanted;
use crate::disk::DiskWriter;
use crate::memory::HeldChunk;
use crate::{BlockCodec, BlockId, Chunk, Result, StorageError, StorageLevel};

#[derive(Clone)]
pub(super) struct Codec {
    id: BlockId,
    inner: Arc<dyn BlockCodec>,
}

impl Codec {
    pub(super) fn new(id: BlockId, inner: Arc<dyn BlockCodec>) -> Self {
        Self { id, inner }
    }

    /// Puts a chunk in the form that `level` asks for.
    pub(super) fn hold(&self, chunk: Arc<dyn Chunk>, level: StorageLevel) -> Result<HeldChunk> {
        if level.keeps_values() {
            Ok(HeldChunk::Value(chunk))
        } else {
            self.encode(&*chunk).map(HeldChunk::Sections)
        }
    }

    pub(super) fn lend(&self, chunk: &HeldChunk, wanted: Wanted) -> Result<Arc<dyn Chunk>> {
        match chunk {
            HeldChunk::Value(value) => Ok(value.clone()),
            HeldChunk::Sections(sections) => {
                self.decode(wanted.load(&self.id, sections, |bytes| Ok(bytes.clone()))?)
            }
        }
    }

    pub(super) fn write(&self, file: &mut DiskWriter, chunk: &HeldChunk) -> Result<()> {
        file.push(&self.sections(chunk)?)
    }

    pub(super) fn sections(&self, chunk: &HeldChunk) -> Result<Vec<Bytes>> {
        match chunk {
            HeldChunk::Value(value) => self.encode(&**value),
            HeldChunk::Sections(sections) => Ok(sections.clone()),
        }
    }

    pub(super) fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>> {
        self.inner.decode(sections).map_err(|cause| StorageError::Decode(self.id.clone(), cause))
    }

    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>> {
        self.inner.encode(chunk).map_err(|cause| StorageError::Encode(self.id.clone(), cause))
    }
}
