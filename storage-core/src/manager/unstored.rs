//! Giving back the chunks of a block that did not fit.

use std::sync::Arc;
use std::vec;

use super::codec::Codec;
use crate::chunk::Wanted;
use crate::memory::{HeldChunk, MemoryBlock, Reservation};
use crate::{Chunk, Result};

/// The chunks that a refused writer was given, in order. Each stays charged to the memory budget
/// until it is taken, or until this is dropped.
pub struct UnstoredChunks {
    codec: Codec,
    chunks: vec::IntoIter<HeldChunk>,
    reservation: Reservation,
    remaining_size: u64,
}

impl UnstoredChunks {
    pub(super) fn new(codec: Codec, MemoryBlock { chunks, mut reservation }: MemoryBlock) -> Self {
        let remaining_size = chunks.iter().map(HeldChunk::size).fold(0, u64::saturating_add);
        reservation.shrink_to(remaining_size);
        Self { codec, chunks: chunks.into_iter(), reservation, remaining_size }
    }
}

impl Iterator for UnstoredChunks {
    type Item = Result<Arc<dyn Chunk>>;

    fn next(&mut self) -> Option<Self::Item> {
        let chunk = self.chunks.next()?;
        self.remaining_size = self.remaining_size.saturating_sub(chunk.size());
        self.reservation.shrink_to(self.remaining_size);
        Some(self.codec.lend(&chunk, Wanted::All))
    }
}
