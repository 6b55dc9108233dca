//! A block's content in memory.

use std::sync::Arc;

use bytes::Bytes;

use super::Reservation;
use crate::Chunk;

/// A chunk in the form that its block's level asks for.
#[derive(Clone)]
pub(crate) enum HeldChunk {
    Value(Arc<dyn Chunk>),
    Sections(Vec<Bytes>),
}

impl HeldChunk {
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Value(chunk) => chunk.memory_size() as u64,
            Self::Sections(sections) => sections.iter().map(|bytes| bytes.len() as u64).sum(),
        }
    }

    /// A section may be a slice of a larger buffer, which would stay alive without being charged.
    pub(crate) fn compacted(self) -> Self {
        match self {
            Self::Value(_) => self,
            Self::Sections(sections) => {
                Self::Sections(sections.iter().map(|bytes| Bytes::copy_from_slice(bytes)).collect())
            }
        }
    }
}

/// Chunks, and the reservation that pays for them.
pub(crate) struct MemoryBlock {
    pub(crate) chunks: Vec<HeldChunk>,
    pub(crate) reservation: Reservation,
}

impl MemoryBlock {
    pub(crate) fn new(reservation: Reservation) -> Self {
        Self { chunks: Vec::new(), reservation }
    }

    pub(crate) fn size(&self) -> u64 {
        self.reservation.size()
    }
}
