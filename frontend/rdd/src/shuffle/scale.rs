//! A quick measure of what records own.

use std::mem;

use get_size2::{GetSize, GetSizeTracker};

/// Weighs records as they go into a collection.
///
/// It remembers only some recent shared allocations, and so allocates nothing. One that many
/// records share counts once, and one that it has forgotten counts again, which is the safe side.
pub(super) struct Scale([usize; 127]);

impl Scale {
    pub fn new() -> Self {
        Self([0; _])
    }

    /// What a value owns beyond its own bytes. A type with nothing to drop owns nothing.
    #[inline]
    pub fn heap<T: GetSize>(&mut self, value: &T) -> usize {
        if mem::needs_drop::<T>() { value.get_heap_size_with_tracker(self).0 } else { 0 }
    }
}

impl GetSizeTracker for Scale {
    #[inline]
    fn track<A: ?Sized>(&mut self, allocation: *const A) -> bool {
        // A prime, because allocations are aligned.
        let slot = &mut self.0[allocation.addr() % 127];
        mem::replace(slot, allocation.addr()) != allocation.addr()
    }
}
