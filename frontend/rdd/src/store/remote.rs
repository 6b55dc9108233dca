//! Reading records from another node's block.

use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{
    BlockCodec, BlockId, BlockManager, BlockPart, BoxError, Chunk, StorageError, serial,
};
use futures::executor::{block_on, block_on_stream};

use super::Packer;
use super::codec::Header;
use crate::Record;
use crate::sink::{Flow, Sink, Stop};

/// Leaves a fetched chunk as bytes, so that its task decodes it, a record at a time.
pub(crate) struct Undecoded;

struct Packed {
    header: Header,
    /// Empty if only the header was asked for.
    body: Bytes,
}

impl Chunk for Packed {
    fn memory_size(&self) -> usize {
        self.body.len()
    }
}

impl BlockCodec for Undecoded {
    fn encode(&self, _: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        Err("a fetched chunk is not stored".into())
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        let [Some(header), body] = &sections[..] else {
            return Err("a chunk of records has a header and a body".into());
        };
        let body = body.clone().unwrap_or_default();
        Ok(Arc::new(Packed { header: serial::from_bytes(header)?, body }))
    }
}

impl<T: Record> Packer<T> {
    /// Pushes the whole of another node's copy into `sink`. False if no node can supply one. Only
    /// the block's own errors go to `lost`.
    pub fn read_remote(
        &self,
        blocks: &BlockManager,
        id: &BlockId,
        sink: &mut dyn Sink<T>,
        lost: impl Fn(StorageError) -> Stop,
    ) -> Flow<bool> {
        let sections = sink.tally().map(|_| vec![0]);
        let part = BlockPart { id: id.clone(), chunks: None, sections };
        match block_on(blocks.get_remote(part, Arc::new(Undecoded), None)).map_err(&lost)? {
            Some(chunks) => self.read_undecoded(id, block_on_stream(chunks), sink, lost)?,
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Pushes chunks that were fetched as [`Undecoded`] into `sink`.
    pub fn read_undecoded(
        &self,
        id: &BlockId,
        chunks: impl Iterator<Item = Result<Arc<dyn Chunk>, StorageError>>,
        sink: &mut dyn Sink<T>,
        lost: impl Fn(StorageError) -> Stop,
    ) -> Flow {
        let misread = |cause| lost(StorageError::Decode(id.clone(), cause));
        for chunk in chunks {
            let chunk = chunk.map_err(&lost)?;
            let packed = chunk.downcast_ref().ok_or_else(|| misread("it is decoded".into()))?;
            let Packed { header, body } = packed;
            match sink.tally() {
                Some(tally) => *tally += header.count as u64,
                None => self.body(body.clone()).send(*header, sink).map_err(misread)??,
            }
        }
        Ok(())
    }
}
