//! Turning runs of records into bytes, and reading blocks of them.

use std::any::type_name;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{BlockCodec, BlockReader, BoxError, Chunk, StorageError, serial};
use serde::{Deserialize, Serialize};

use super::Records;
use crate::sink::{Flow, Sink, Stop};
use crate::{Portable, RddError, Record, Result, Storable};

/// Serializes records of one type, in place of postcard. Compression and checksums are added to it.
pub trait RecordCodec<T>: Send + Sync {
    /// Writes a run of records.
    fn encode(&self, records: &[T]) -> Result<Vec<u8>, BoxError>;

    /// Reads all the records that `encode` wrote, of which there were `count`.
    fn decode(&self, bytes: &[u8], count: usize) -> Result<Vec<T>, BoxError>;
}

pub(crate) struct Postcard;

impl<T: Portable> RecordCodec<T> for Postcard {
    fn encode(&self, records: &[T]) -> Result<Vec<u8>, BoxError> {
        serial::to_bytes_with_capacity(records, size_of_val(records))
    }

    fn decode(&self, bytes: &[u8], _: usize) -> Result<Vec<T>, BoxError> {
        serial::from_bytes(bytes)
    }
}

/// A chunk's first section, which is all that a count reads.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Header {
    count: usize,
    is_compressed: bool,
}

impl Chunk for Header {
    fn memory_size(&self) -> usize {
        0
    }
}

/// A codec for records, with compression: the codec of their blocks.
pub(crate) struct Packer<T> {
    codec: Arc<dyn RecordCodec<T>>,
    compress: bool,
}

impl<T: Storable> Packer<T> {
    pub fn new(codec: Arc<dyn RecordCodec<T>>, compress: bool) -> Arc<Self> {
        Arc::new(Self { codec, compress })
    }

    /// The packer of shuffle output and spills.
    pub fn standard() -> Arc<Self> {
        Self::new(Arc::new(Postcard), true)
    }

    pub fn pack(&self, records: &[T]) -> Result<(Header, Bytes), BoxError> {
        let raw = self.codec.encode(records)?;
        let compressed = if self.compress { serial::compress(&raw) } else { None };
        let header = Header { count: records.len(), is_compressed: compressed.is_some() };
        Ok((header, compressed.unwrap_or(raw).into()))
    }

    pub fn unpack(&self, header: Header, bytes: &[u8]) -> Result<Vec<T>, BoxError> {
        let raw = header.is_compressed.then(|| serial::decompress(bytes)).transpose()?;
        let records = self.codec.decode(raw.as_deref().unwrap_or(bytes), header.count)?;
        if records.len() != header.count {
            let (written, read) = (header.count, records.len());
            return Err(format!("{written} records were written, and {read} were read").into());
        }
        Ok(records)
    }

    /// Tries a record both ways, so that a type that cannot be read back is refused at once, and
    /// not only when memory happens to be short.
    pub fn check(&self, record: &T) -> Result<()> {
        let packed = self.pack(std::slice::from_ref(record));
        let read = packed.and_then(|(header, bytes)| self.unpack(header, &bytes));
        read.map(drop).map_err(|cause| RddError::Serialization(type_name::<T>(), cause))
    }
}

impl<T: Storable> BlockCodec for Packer<T> {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        let chunk = chunk.downcast_ref::<Records<T>>().ok_or("not a chunk of records")?;
        let (header, bytes) = self.pack(&chunk.records)?;
        Ok(vec![serial::to_bytes(&header)?.into(), bytes])
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        let [Some(header), bytes] = &sections[..] else {
            return Err("a chunk of records has a header and a body".into());
        };
        let header = serial::from_bytes(header)?;
        Ok(match bytes {
            Some(bytes) => Arc::new(Records::measured(self.unpack(header, bytes)?)),
            None => Arc::new(header),
        })
    }
}

/// Pushes these chunks of a block into `sink`. Only the block's own errors go to `lost`.
pub(crate) fn read_chunks<T: Record>(
    block: &BlockReader,
    chunks: impl IntoIterator<Item = usize>,
    sink: &mut dyn Sink<T>,
    lost: impl Fn(StorageError) -> Stop,
) -> Flow {
    for index in chunks {
        let sections: &[usize] = if sink.tally().is_some() { &[0] } else { &[0, 1] };
        let chunk = block.chunk_sections(index, sections).map_err(&lost)?;
        if let (Some(header), Some(tally)) = (chunk.downcast_ref::<Header>(), sink.tally()) {
            *tally += header.count as u64;
            continue;
        }
        let misread = |cause| lost(StorageError::Decode(block.id().clone(), cause));
        Records::of(chunk).map_err(misread)?.send(sink)?;
    }
    Ok(())
}
