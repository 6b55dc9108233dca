//! Turning runs of records into bytes, and reading blocks of them.

use std::any::type_name;
use std::borrow::Cow;
use std::ops::ControlFlow;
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

    /// Gives the same records one at a time, until `take` breaks off. A codec that can do so
    /// without holding them all is read faster.
    fn decode_each(
        &self,
        bytes: &[u8],
        count: usize,
        take: &mut dyn FnMut(T) -> ControlFlow<()>,
    ) -> Result<(), BoxError> {
        let _ = self.decode(bytes, count)?.into_iter().try_for_each(take);
        Ok(())
    }
}

pub(crate) struct Postcard;

impl<T: Portable> RecordCodec<T> for Postcard {
    fn encode(&self, records: &[T]) -> Result<Vec<u8>, BoxError> {
        serial::to_bytes_with_capacity(records, size_of_val(records))
    }

    fn decode(&self, bytes: &[u8], _: usize) -> Result<Vec<T>, BoxError> {
        serial::from_bytes(bytes)
    }

    fn decode_each(
        &self,
        bytes: &[u8],
        _: usize,
        take: &mut dyn FnMut(T) -> ControlFlow<()>,
    ) -> Result<(), BoxError> {
        serial::each_from_bytes(bytes, take)
    }
}

/// A chunk's first section, which is all that a count reads.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(super) count: usize,
    is_compressed: bool,
}

impl Chunk for Header {
    fn memory_size(&self) -> usize {
        0
    }
}

impl Header {
    fn raw(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>, BoxError> {
        Ok(if self.is_compressed { serial::decompress(bytes)?.into() } else { bytes.into() })
    }

    fn expect(self, read: usize) -> Result<(), BoxError> {
        if read != self.count {
            return Err(format!("{} records were written, and {read} were read", self.count).into());
        }
        Ok(())
    }
}

/// A chunk's second section, when that is asked for alone: its records, not yet decoded.
pub(super) struct Body<T> {
    codec: Arc<dyn RecordCodec<T>>,
    bytes: Bytes,
}

impl<T: Record> Chunk for Body<T> {
    fn memory_size(&self) -> usize {
        self.bytes.len()
    }
}

impl<T: Record> Body<T> {
    /// The outer error is the block's, and the inner one the sink's.
    pub fn send(&self, header: Header, sink: &mut dyn Sink<T>) -> Result<Flow, BoxError> {
        let (mut flow, mut read) = (Ok(()), 0);
        self.codec.decode_each(&header.raw(&self.bytes)?, header.count, &mut |record| {
            read += 1;
            let Err(stop) = sink.give(record) else { return ControlFlow::Continue(()) };
            flow = Err(stop);
            ControlFlow::Break(())
        })?;
        if flow.is_ok() {
            header.expect(read)?;
        }
        Ok(flow)
    }
}

/// A codec for records, with compression: the codec of their blocks.
pub(crate) struct Packer<T> {
    codec: Arc<dyn RecordCodec<T>>,
    compress: bool,
}

impl<T> Packer<T> {
    pub(super) fn body(&self, bytes: Bytes) -> Body<T> {
        Body { codec: self.codec.clone(), bytes }
    }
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
        let records = self.codec.decode(&header.raw(bytes)?, header.count)?;
        header.expect(records.len()).map(|()| records)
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
        Ok(match &sections[..] {
            [Some(header), Some(body)] => {
                Arc::new(Records::measured(self.unpack(serial::from_bytes(header)?, body)?))
            }
            [Some(header), None] => Arc::new(serial::from_bytes::<Header>(header)?),
            [None, Some(body)] => Arc::new(self.body(body.clone())),
            _ => return Err("a chunk of records has a header and a body".into()),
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
    let misread = |cause| {
        block.forget();
        lost(StorageError::Decode(block.id().clone(), cause))
    };
    for index in chunks {
        // A level that keeps values gives the records, whatever is asked for.
        let first = block.chunk_sections(index, &[0]).map_err(&lost)?;
        match (first.downcast_ref::<Header>(), sink.tally()) {
            (None, _) => Records::of(first).map_err(misread)?.send(sink)?,
            (Some(header), Some(tally)) => *tally += header.count as u64,
            (Some(&header), None) => {
                let body = block.chunk_sections(index, &[1]).map_err(&lost)?;
                let body = body.downcast_ref::<Body<T>>().ok_or("it holds another type".into());
                body.and_then(|body| body.send(header, sink)).map_err(misread)??;
            }
        }
    }
    Ok(())
}
