//! The pieces of a block, and their conversion to bytes.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;

use crate::{BlockId, BoxError, Result, StorageError};

/// One piece of a block, such as a batch of columns or a run of records.
pub trait Chunk: Any + Send + Sync {
    /// The bytes that this chunk keeps allocated, which is what the memory budget is charged.
    fn memory_size(&self) -> usize;

    /// Bytes within that size that it may share with its neighbours. Those that are the same memory as
    /// the chunk before has at the same place in its list are not charged again.
    fn shared_bytes(&self) -> Vec<Bytes> {
        Vec::new()
    }
}

impl dyn Chunk {
    /// Borrows the chunk as a `T`, if it is one.
    pub fn downcast_ref<T: Chunk>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

/// Turns a chunk into sections of bytes that can be read separately, and back.
///
/// A section of 16 KiB or more that equals the one at its place in the chunk before is stored once.
/// When the block is read in order on its node, `decode` is given the same memory for both.
pub trait BlockCodec: Send + Sync {
    /// Splits a chunk into sections. A chunk of a type that it does not know is an error.
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError>;

    /// Rebuilds a chunk. A section that the reader did not ask for is `None`. The bytes
    /// may have any alignment.
    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError>;
}

/// The sections that a reader asks for.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    All,
    Only(&'a [usize]),
}

impl Wanted<'_> {
    /// Like [`load`](Self::load), for sections that are at hand.
    pub(crate) fn select(self, id: &BlockId, sections: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        self.load(id, sections, |_, bytes| Ok(bytes.clone()))
    }

    /// Loads each wanted section once, given its place, and leaves the others `None`.
    pub(crate) fn load<S>(
        self,
        id: &BlockId,
        sections: &[S],
        load: impl Fn(usize, &S) -> Result<Bytes>,
    ) -> Result<Vec<Option<Bytes>>> {
        let Self::Only(indexes) = self else {
            return sections.iter().enumerate().map(|(at, s)| load(at, s).map(Some)).collect();
        };
        let mut loaded = vec![None; sections.len()];
        for &index in indexes {
            let section = sections
                .get(index)
                .ok_or_else(|| StorageError::NoSuchSection(id.clone(), index))?;
            if loaded[index].is_none() {
                loaded[index] = Some(load(index, section)?);
            }
        }
        Ok(loaded)
    }
}
