//! Memory for running computations, taken from the budget that blocks use.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::eviction::{Evict, take_making_room};
use super::node::Node;
use crate::memory::MemoryPool;
use crate::sync::AtomicU64;

/// Bytes of the on-heap budget that computations hold, given back on drop.
///
/// They may evict blocks, and blocks never take them back. While memory is free, no call locks.
pub struct ExecutionMemory {
    node: Arc<Node>,
    held: AtomicU64,
}

impl ExecutionMemory {
    pub(super) fn new(node: Arc<Node>) -> Self {
        Self { node, held: AtomicU64::new(0) }
    }

    /// Takes free memory, and evicts unlocked blocks for the rest. It waits for those that other
    /// threads are evicting or removing, so a [`BlockCodec`](crate::BlockCodec) must not call it.
    ///
    /// False, with nothing evicted, if they cannot cover it or if it would come out of the last
    /// `protected` bytes that blocks hold. Blocks go whole, so fewer than that may remain.
    #[must_use]
    pub fn try_acquire(&self, bytes: u64, protected: u64) -> bool {
        let taken = self.take(bytes, protected);
        if taken {
            self.held.fetch_add(bytes, Relaxed);
        }
        taken
    }

    /// Like [`try_acquire`](Self::try_acquire), but overdraws the budget rather than refuse: for
    /// memory that is in use already.
    pub fn acquire(&self, bytes: u64, protected: u64) {
        if !self.try_acquire(bytes, protected) {
            self.pool().overdraw(bytes);
            self.held.fetch_add(bytes, Relaxed);
        }
    }

    /// Gives back bytes that were acquired.
    pub fn release(&self, bytes: u64) {
        self.held.fetch_sub(bytes, Relaxed);
        self.pool().give_back(bytes);
    }

    /// The bytes acquired and not released.
    pub fn held(&self) -> u64 {
        self.held.load(Relaxed)
    }

    /// The bytes of the same budget that blocks and their writers hold.
    pub fn held_by_blocks(&self) -> u64 {
        self.pool().used()
    }

    /// The on-heap budget.
    pub fn budget(&self) -> u64 {
        self.pool().capacity
    }

    fn pool(&self) -> &MemoryPool {
        &self.node.stores.memory.on_heap
    }

    fn take(&self, bytes: u64, protected: u64) -> bool {
        take_making_room(|| self.pool().take(bytes), |shortfall| self.evict(shortfall, protected))
    }

    fn evict(&self, shortfall: u64, protected: u64) -> bool {
        (protected == 0 || shortfall <= self.held_by_blocks().saturating_sub(protected))
            && self.node.evict(self.pool().mode, shortfall, None, Evict::Anything)
    }
}

impl Drop for ExecutionMemory {
    fn drop(&mut self) {
        self.release(self.held());
    }
}

impl fmt::Debug for ExecutionMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecutionMemory")
            .field("held", &self.held())
            .field("budget", &self.budget())
            .finish()
    }
}
