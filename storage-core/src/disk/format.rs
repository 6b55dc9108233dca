//! A stored block: its sections back to back, then their index.
//!
//! The index's own place and checksum stay in memory. So no length is believed before it is
//! verified, and a file swapped for another block's is caught like any other damage.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::index::{Extent, Index};
use crate::chunk::Wanted;
use crate::repeats::{is_repeat, repeatable};
use crate::{BlockFile, BlockId, BlockStore, Result, StorageError};

/// Removes a block from its store on drop.
pub(super) struct StoreEntry {
    pub(super) store: Arc<dyn BlockStore>,
    pub(super) id: BlockId,
}

impl Drop for StoreEntry {
    fn drop(&mut self) {
        if let Err(error) = self.store.remove(&self.id) {
            tracing::warn!("cannot remove block {}: {error}", self.id);
        }
    }
}

/// [`BlockStore::create`] or [`BlockStore::create_for_eviction`].
pub(crate) type Create =
    fn(&(dyn BlockStore + 'static), &BlockId) -> io::Result<Box<dyn Write + Send + Sync>>;

/// A block being written. Dropping it leaves nothing in the store.
pub(crate) struct DiskWriter {
    // Before `entry`, so that the file is closed before it is removed.
    sink: Box<dyn Write + Send + Sync>,
    entry: StoreEntry,
    index: Index,
    written: u64,
    /// Of the latest chunk.
    repeatable: Vec<Bytes>,
}

impl DiskWriter {
    pub(crate) fn create(
        store: &Arc<dyn BlockStore>,
        id: &BlockId,
        create: Create,
    ) -> Result<Self> {
        let entry = StoreEntry { store: store.clone(), id: id.clone() };
        let sink = create(&**store, id).map_err(|cause| StorageError::Write(id.clone(), cause))?;
        Ok(Self { sink, entry, index: Index::default(), written: 0, repeatable: Vec::new() })
    }

    pub(crate) fn push(&mut self, sections: &[Bytes]) -> Result<()> {
        let before = std::mem::replace(&mut self.repeatable, repeatable(sections));
        let mut extents = Vec::with_capacity(sections.len());
        for (place, bytes) in sections.iter().enumerate() {
            let repeats = before.get(place).is_some_and(|before| is_repeat(bytes, before));
            extents.push(match self.index.chunks.last() {
                Some(last) if repeats => last[place].clone(),
                _ => self.append(bytes)?,
            });
        }
        self.index.chunks.push(extents);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<DiskBlock> {
        let index = self.append(&self.index.encode())?;
        self.sink.flush().map_err(|cause| StorageError::Write(self.entry.id.clone(), cause))?;
        Ok(DiskBlock { _entry: self.entry, layout: Layout { index } })
    }

    fn append(&mut self, bytes: &[u8]) -> Result<Extent> {
        self.sink
            .write_all(bytes)
            .map_err(|cause| StorageError::Write(self.entry.id.clone(), cause))?;
        let extent = Extent::of(bytes, self.written);
        self.written = extent.range.end;
        Ok(extent)
    }
}

/// A complete block in a store, which it leaves on drop.
pub(crate) struct DiskBlock {
    _entry: StoreEntry,
    pub(crate) layout: Layout,
}

/// What a reader must know to open a stored block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Layout {
    index: Extent,
}

impl Layout {
    pub(crate) fn size(&self) -> u64 {
        self.index.range.end
    }

    pub(crate) fn open(&self, store: &dyn BlockStore, id: &BlockId) -> Result<DiskReader> {
        let file = store.open(id).map_err(|cause| StorageError::Read(id.clone(), cause))?;
        self.read(file, id)
    }

    pub(crate) fn read(&self, file: Box<dyn BlockFile>, id: &BlockId) -> Result<DiskReader> {
        let index = Index::decode(&read_verified(&*file, id, &self.index)?)
            .ok_or_else(|| StorageError::Corrupt(id.clone(), "its index is malformed"))?;
        Ok(DiskReader { file, index, size: self.size(), repeated: Mutex::default() })
    }
}

/// An open block.
pub(crate) struct DiskReader {
    file: Box<dyn BlockFile>,
    index: Index,
    size: u64,
    /// The repeated section that was last read at each place.
    repeated: Mutex<BTreeMap<usize, (Extent, Bytes)>>,
}

impl DiskReader {
    pub(crate) fn len(&self) -> usize {
        self.index.chunks.len()
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn sections(
        &self,
        id: &BlockId,
        chunk: usize,
        wanted: Wanted,
    ) -> Result<Vec<Option<Bytes>>> {
        let extents = self
            .index
            .chunks
            .get(chunk)
            .ok_or_else(|| StorageError::NoSuchChunk(id.clone(), chunk))?;
        wanted.load(id, extents, |place, extent| {
            let known = self.repeated.lock().get(&place).filter(|(of, _)| of == extent).cloned();
            if let Some((_, bytes)) = known {
                return Ok(bytes);
            }
            let bytes = read_verified(&*self.file, id, extent)?;
            if self.index.is_repeated(chunk, place) {
                self.repeated.lock().insert(place, (extent.clone(), bytes.clone()));
            }
            Ok(bytes)
        })
    }
}

fn read_verified(file: &dyn BlockFile, id: &BlockId, extent: &Extent) -> Result<Bytes> {
    let bytes =
        file.read(extent.range.clone()).map_err(|cause| StorageError::Read(id.clone(), cause))?;
    if !extent.matches(&bytes) {
        return Err(StorageError::Corrupt(id.clone(), "a checksum does not match"));
    }
    Ok(bytes)
}
