//! A block's codec, with errors that name the block.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::chunk::Wanted;
use crate::disk::DiskWriter;
use crate::memory::HeldChunk;
use crate::{BlockCodec, BlockId, Chunk, Result, StorageError, StorageLevel};

#[derive(Clone)]
pub(super) struct Codec {
    id: BlockId,
    /// A block from another node has none, until a reader brings one.
    inner: OnceLock<Arc<dyn BlockCodec>>,
}

impl Codec {
    pub(super) fn new(id: BlockId, inner: Option<Arc<dyn BlockCodec>>) -> Self {
        Self { id, inner: inner.map_or_else(OnceLock::new, OnceLock::from) }
    }

    pub(super) fn adopt(&self, codec: &Arc<dyn BlockCodec>) {
        self.inner.get_or_init(|| codec.clone());
    }

    pub(super) fn is_known(&self) -> bool {
        self.inner.get().is_some()
    }

    /// Encodes a value, unless `level` keeps values.
    pub(super) fn hold(&self, chunk: &HeldChunk, level: StorageLevel) -> Result<HeldChunk> {
        if level.keeps_values() {
            Ok(chunk.clone())
        } else {
            self.sections(chunk).map(HeldChunk::Sections)
        }
    }

    pub(super) fn lend(&self, chunk: &HeldChunk, wanted: Wanted) -> Result<Arc<dyn Chunk>> {
        match chunk {
            HeldChunk::Value(value) => Ok(value.clone()),
            HeldChunk::Sections(sections) => self.decode(wanted.select(&self.id, sections)?),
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
        self.inner()?.decode(sections).map_err(|cause| StorageError::Decode(self.id.clone(), cause))
    }

    fn inner(&self) -> Result<&Arc<dyn BlockCodec>> {
        self.inner.get().ok_or_else(|| StorageError::NoCodec(self.id.clone()))
    }

    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>> {
        self.inner()?.encode(chunk).map_err(|cause| StorageError::Encode(self.id.clone(), cause))
    }
}
