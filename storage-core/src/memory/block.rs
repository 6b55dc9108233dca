//! A block's content in memory.

use std::sync::Arc;

use bytes::Bytes;

use super::Reservation;
use crate::Chunk;
use crate::repeats::is_repeat;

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

    /// Copies a new section, which may be a slice of a larger buffer that would stay alive without
    /// being charged. A repeated one is shared.
    pub(crate) fn push_compacted(&mut self, mut chunk: HeldChunk) {
        if let HeldChunk::Sections(sections) = &mut chunk {
            let before = match self.chunks.last() {
                Some(HeldChunk::Sections(before)) => &before[..],
                _ => &[],
            };
            for (place, section) in sections.iter_mut().enumerate() {
                let repeated = before.get(place).filter(|before| is_repeat(section, before));
                *section = repeated.cloned().unwrap_or_else(|| Bytes::copy_from_slice(section));
            }
        }
        self.chunks.push(chunk);
    }

    pub(crate) fn size(&self) -> u64 {
        self.reservation.size()
    }
}
