//! A budget of bytes, and the guards that hold parts of it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crate::StorageLevel;
use crate::sync::AtomicU64;

/// Which of the two budgets pays.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum MemoryMode {
    OnHeap,
    OffHeap,
}

impl MemoryMode {
    pub(crate) fn of(level: StorageLevel) -> Self {
        if level.use_off_heap() { Self::OffHeap } else { Self::OnHeap }
    }
}

pub(crate) struct MemoryPool {
    pub(crate) mode: MemoryMode,
    pub(crate) capacity: u64,
    /// By reservations and computations together. Only a computation can push it past the capacity.
    taken: AtomicU64,
    /// By reservations, which pay for blocks.
    used: AtomicU64,
}

impl MemoryPool {
    pub(super) fn new(mode: MemoryMode, capacity: u64) -> Arc<Self> {
        Arc::new(Self { mode, capacity, taken: AtomicU64::new(0), used: AtomicU64::new(0) })
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(SeqCst)
    }

    pub(crate) fn free(&self) -> u64 {
        self.capacity.saturating_sub(self.taken.load(SeqCst))
    }

    /// Takes free memory, or changes nothing and says how much is missing.
    pub(crate) fn take(&self, bytes: u64) -> Result<(), u64> {
        let fits = |taken: u64| bytes <= self.capacity.saturating_sub(taken);
        self.taken
            .fetch_update(SeqCst, SeqCst, |taken| fits(taken).then(|| taken + bytes))
            .map_err(|taken| taken.saturating_add(bytes) - self.capacity)?;
        Ok(())
    }

    pub(crate) fn overdraw(&self, bytes: u64) {
        self.taken.fetch_add(bytes, SeqCst);
    }

    pub(crate) fn give_back(&self, bytes: u64) {
        self.taken.fetch_sub(bytes, SeqCst);
    }

    pub(crate) fn empty_reservation(self: &Arc<Self>) -> Reservation {
        Reservation { pool: self.clone(), size: 0 }
    }
}

/// Bytes taken from a pool, and given back on drop.
pub(crate) struct Reservation {
    pool: Arc<MemoryPool>,
    size: u64,
}

impl Reservation {
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn pool(&self) -> &MemoryPool {
        &self.pool
    }

    /// Grows to at least `size` from free memory, or changes nothing and says how much is missing.
    pub(crate) fn grow_to(&mut self, size: u64) -> Result<(), u64> {
        let extra = size.saturating_sub(self.size);
        self.pool.take(extra)?;
        self.pool.used.fetch_add(extra, SeqCst);
        self.size += extra;
        Ok(())
    }

    pub(crate) fn shrink_to(&mut self, size: u64) {
        let surplus = self.size.saturating_sub(size);
        self.pool.used.fetch_sub(surplus, SeqCst);
        self.pool.give_back(surplus);
        self.size -= surplus;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
