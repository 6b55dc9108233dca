//! Blocks on their way between nodes.

use std::fmt;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;
use uuid::Uuid;

use super::HostFile;
use crate::chunk::Wanted;
use crate::{BlockId, Result, SerializedBlock, StorageError, StorageLevel};

/// Some chunks of a block, and some sections of each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockPart {
    /// The block.
    pub id: BlockId,
    /// The chunks, in the order that they are wanted. `None` is all of them.
    pub chunks: Option<Vec<usize>>,
    /// The sections of each chunk. `None` is all of them.
    pub sections: Option<Vec<usize>>,
}

impl BlockPart {
    /// Every section of every chunk.
    pub fn whole(id: BlockId) -> Self {
        Self { id, chunks: None, sections: None }
    }

    pub(crate) fn chunk_indexes(&self, block_len: usize) -> Vec<usize> {
        self.chunks.clone().unwrap_or_else(|| (0..block_len).collect())
    }

    pub(crate) fn wanted(&self) -> Wanted<'_> {
        self.sections.as_deref().map_or(Wanted::All, Wanted::Only)
    }
}

/// Stamps one computation of a block. Replicas keep it, so copies of one origin have the same
/// chunks, whereas two computations may have cut theirs differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin([u8; 16]);

impl Origin {
    pub(crate) fn unique() -> Self {
        Self(Uuid::new_v4().into_bytes())
    }
}

/// What precedes a shipment's chunks. A transfer carries it unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShipmentHeader {
    pub(crate) id: BlockId,
    pub(crate) level: StorageLevel,
    pub(crate) origin: Origin,
    /// How many chunks follow, so that a stream that is cut short is noticed.
    pub(crate) chunks: usize,
    /// Where the reader is to find the chunks, which then do not follow.
    pub(crate) file: Option<HostFile>,
}

/// A chunk as it travels. A transfer carries it unchanged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SerializedChunk {
    /// A section that was not asked for is `None`.
    pub sections: Vec<Option<Bytes>>,
    /// Covers the sections and their places. The receiving block manager checks it.
    pub checksum: u64,
}

impl SerializedChunk {
    pub(crate) fn new(sections: Vec<Option<Bytes>>) -> Self {
        Self { checksum: checksum(&sections), sections }
    }
}

fn checksum(sections: &[Option<Bytes>]) -> u64 {
    let hashes = sections.iter().map(|section| section.as_deref().map_or(0, XxHash3_64::oneshot));
    hashes.fold(0, |before, hash| XxHash3_64::oneshot_with_seed(before, &hash.to_le_bytes()))
}

/// A block, or part of one, as a stream. Polling the stream that a
/// [`BlockServer`](crate::BlockServer) made reads the disk and runs the codec.
pub struct Shipment {
    /// Says what follows.
    pub header: ShipmentHeader,
    /// The chunks. The sender's block stays locked until they end or are dropped.
    pub chunks: BoxStream<'static, Result<SerializedChunk>>,
}

impl Shipment {
    /// Gathers the whole block in memory, and checks it.
    pub async fn into_block(self) -> Result<SerializedBlock> {
        let chunks = self.verified().map_ok(|sections| sections.into_iter().flatten().collect());
        chunks.try_collect().await
    }

    /// Part of a block that came whole, from a transfer that does not stream.
    pub(crate) fn from_block(block: &SerializedBlock, part: &BlockPart) -> Result<Self> {
        let id = part.id.clone();
        let chunk = |index| {
            let sections = block.get(index).ok_or(StorageError::NoSuchChunk(id.clone(), index))?;
            part.wanted().select(&id, sections).map(SerializedChunk::new)
        };
        let chunks: Vec<_> =
            part.chunk_indexes(block.len()).into_iter().map(chunk).collect::<Result<_>>()?;
        let (level, origin) = (StorageLevel::NONE, Origin::unique());
        let header = ShipmentHeader { id, level, origin, chunks: chunks.len(), file: None };
        Ok(Self { header, chunks: stream::iter(chunks).map(Ok).boxed() })
    }

    /// The sections of just the chunks that the header promised, or else an error.
    pub(crate) fn verified(self) -> BoxStream<'static, Result<Vec<Option<Bytes>>>> {
        let next = async |mut rest: Self| {
            let Some(left) = rest.header.chunks.checked_sub(1) else {
                // The sender has unlocked its block by the time that its stream ends.
                rest.chunks.next().await;
                return Ok(None);
            };
            let corrupt = |how| StorageError::Corrupt(rest.header.id.clone(), how);
            let chunk = rest.chunks.try_next().await?.ok_or_else(|| corrupt("it ended early"))?;
            if chunk.checksum != checksum(&chunk.sections) {
                return Err(corrupt("a checksum does not match"));
            }
            rest.header.chunks = left;
            Ok(Some((chunk.sections, rest)))
        };
        stream::try_unfold(self, next).boxed()
    }
}

impl fmt::Debug for Shipment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shipment").field("header", &self.header).finish_non_exhaustive()
    }
}
