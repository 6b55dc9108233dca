//! The memory that a run of chunks takes together.

use bytes::Bytes;

use super::HeldChunk;
use crate::repeats::{is_repeat, is_same, repeatable};

/// Adds up chunks in order, and counts once what each shares with the one before.
#[derive(Default)]
pub(crate) struct Meter {
    total: u64,
    before: Box<[Bytes]>,
}

impl Meter {
    pub(crate) fn add(&mut self, chunk: &HeldChunk) {
        // Equal sections will be held once, but a value holds whatever it was made with.
        let (parts, is_shared): (_, fn(&Bytes, &Bytes) -> bool) = match chunk {
            HeldChunk::Value(value) => (value.shared_bytes(), is_same),
            HeldChunk::Sections(sections) => (repeatable(sections), is_repeat),
        };
        let shared = parts.iter().zip(&self.before).filter(|(part, old)| is_shared(part, old));
        let shared = shared.map(|(part, _)| part.len() as u64).sum();
        self.total = self.total.saturating_add(chunk.size().saturating_sub(shared));
        self.before = parts.into();
    }

    pub(crate) fn total(&self) -> u64 {
        self.total
    }
}
