//! Locking a block for eviction, or finding that another thread already has.

use std::sync::Arc;

use super::entry::Entry;
use crate::WriteGuard;
use crate::sync::block_on;

/// A block that has no readers.
pub(crate) enum Claim<T> {
    Won(WriteGuard<T>),
    Lost(OtherWriter<T>),
}

/// Another thread's write lock. It names the entry, since a later block may take the id.
pub(crate) struct OtherWriter<T>(pub(super) Arc<Entry<T>>);

impl<T> OtherWriter<T> {
    /// Blocks the thread until the lock is released or the block is gone. The caller must hold no
    /// claim, or two threads could wait for each other.
    pub(crate) fn wait(self) {
        block_on(self.0.writer_gone());
    }
}
