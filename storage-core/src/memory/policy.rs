//! The plug-in that chooses which blocks leave memory.

use std::time::Duration;

use crate::BlockId;

/// Ranks the blocks in memory for eviction.
///
/// A policy only ranks: the block manager passes over blocks that may not go, such as locked ones.
/// It is not told of shuffle blocks, which go before all others.
/// Calls are made under a mutex, so they must be quick and must not call the block manager.
pub trait EvictionPolicy: Send {
    /// A block of `size` bytes has entered memory.
    fn stored(&mut self, id: &BlockId, size: u64);

    /// What the block manager calls in place of [`stored`](Self::stored). `cost` is the time that the
    /// block took to compute, or to arrive from another node.
    fn stored_at_cost(&mut self, id: &BlockId, size: u64, _cost: Duration) {
        self.stored(id, size);
    }

    /// A block in memory has been opened for reading.
    fn used(&mut self, id: &BlockId);

    /// A block has left memory.
    fn removed(&mut self, id: &BlockId);

    /// Each block in memory once, the first to evict first.
    fn victims(&self) -> Box<dyn Iterator<Item = &BlockId> + '_>;
}
