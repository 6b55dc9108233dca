//! A node's one decoded copy of a value, which is evicted like any other block.
//!
//! The block's write lock is what makes a node's tasks share one fetch.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use charcloth_storage_core::{
    BlockCodec, BlockId, BlockManager, BlockReader, BlockWriter, BoxError, Chunk, Creation,
    StorageLevel,
};
use parking_lot::Mutex;

use super::{decode, encode};
use crate::{BroadcastError, BroadcastValue, Result};

pub(crate) enum Opened<T> {
    Stored(Arc<T>),
    Vacant(Vacancy<T>),
}

/// The right to store the value. The node's other readers wait until it is filled or dropped.
pub(crate) struct Vacancy<T> {
    writer: BlockWriter,
    codec: Arc<ValueCodec<T>>,
}

pub(crate) async fn open<T: BroadcastValue>(blocks: &BlockManager, id: u64) -> Result<Opened<T>> {
    let block = BlockId::Broadcast { broadcast: id, field: String::new() };
    let codec = Arc::new(ValueCodec { in_use: Mutex::default() });
    loop {
        let level = StorageLevel::MEMORY_AND_DISK;
        match blocks.create_unreported(block.clone(), level, codec.clone()).await? {
            Creation::New(writer) => return Ok(Opened::Vacant(Vacancy { writer, codec })),
            Creation::Exists(reader) => match read(id, &reader) {
                // The block has been forgotten, so the next round finds it vacant.
                Err(BroadcastError::Storage(error)) if error.is_block_lost() => {
                    tracing::warn!("{error}; it will be fetched again");
                }
                value => return value.map(Opened::Stored),
            },
        }
    }
}

fn read<T: BroadcastValue>(id: u64, reader: &BlockReader) -> Result<Arc<T>> {
    let chunk = reader.chunk(0)?;
    Whole::value_of(&*chunk).cloned().map_err(|cause| BroadcastError::Decode(id, cause))
}

impl<T: BroadcastValue> Vacancy<T> {
    pub(crate) fn fill(mut self, value: Arc<T>) -> Result<()> {
        *self.codec.in_use.lock() = Arc::downgrade(&value);
        let whole = Whole::new(value);
        self.writer.expect_size(whole.size as u64);
        self.writer.push(whole)?;
        self.writer.finish()?;
        Ok(())
    }
}

struct Whole<T> {
    value: Arc<T>,
    /// Measured once, because that walks the whole value.
    size: usize,
}

impl<T: BroadcastValue> Whole<T> {
    fn new(value: Arc<T>) -> Arc<Self> {
        Arc::new(Self { size: T::get_size(&value), value })
    }

    fn value_of(chunk: &dyn Chunk) -> std::result::Result<&Arc<T>, BoxError> {
        Ok(&chunk.downcast_ref::<Self>().ok_or("its block holds another type")?.value)
    }
}

impl<T: BroadcastValue> Chunk for Whole<T> {
    fn memory_size(&self) -> usize {
        self.size
    }
}

struct ValueCodec<T> {
    /// Lets tasks share one value even while the block is only on disk.
    in_use: Mutex<Weak<T>>,
}

impl<T: BroadcastValue> BlockCodec for ValueCodec<T> {
    fn encode(&self, chunk: &dyn Chunk) -> std::result::Result<Vec<Bytes>, BoxError> {
        Ok(vec![encode(Whole::<T>::value_of(chunk)?)?])
    }

    fn decode(
        &self,
        sections: Vec<Option<Bytes>>,
    ) -> std::result::Result<Arc<dyn Chunk>, BoxError> {
        let mut in_use = self.in_use.lock();
        let value = match in_use.upgrade() {
            Some(value) => value,
            None => decode(sections.into_iter().flatten().next().unwrap_or_default().into())?,
        };
        *in_use = Arc::downgrade(&value);
        Ok(Whole::new(value))
    }
}
