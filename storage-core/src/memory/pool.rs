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
    /// The part of that which is only room to grow, and goes to whoever is short.
    spare: AtomicU64,
}

impl MemoryPool {
    pub(super) fn new(mode: MemoryMode, capacity: u64) -> Arc<Self> {
        let [taken, used, spare] = [0; 3].map(AtomicU64::new);
        Arc::new(Self { mode, capacity, taken, used, spare })
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(SeqCst)
    }

    pub(crate) fn spare(&self) -> u64 {
        self.spare.load(SeqCst)
    }

    pub(crate) fn free(&self) -> u64 {
        self.capacity.saturating_sub(self.taken.load(SeqCst))
    }

    /// Takes memory that is free or spare, or says how much is missing.
    pub(crate) fn take(&self, bytes: u64) -> Result<(), u64> {
        self.take_free(bytes).or_else(|shortfall| {
            self.free_spare(shortfall);
            self.take_free(bytes)
        })
    }

    fn take_free(&self, bytes: u64) -> Result<(), u64> {
        let fits = |taken: u64| bytes <= self.capacity.saturating_sub(taken);
        self.taken
            .fetch_update(SeqCst, SeqCst, |taken| fits(taken).then(|| taken + bytes))
            .map_err(|taken| taken.saturating_add(bytes) - self.capacity)?;
        Ok(())
    }

    fn free_spare(&self, most: u64) {
        let spare =
            self.spare.fetch_update(SeqCst, SeqCst, |spare| Some(spare.saturating_sub(most)));
        let freed = spare.unwrap_or_default().min(most);
        self.used.fetch_sub(freed, SeqCst);
        self.give_back(freed);
    }

    pub(crate) fn overdraw(&self, bytes: u64) {
        self.taken.fetch_add(bytes, SeqCst);
    }

    pub(crate) fn give_back(&self, bytes: u64) {
        self.taken.fetch_sub(bytes, SeqCst);
    }

    pub(crate) fn empty_reservation(self: &Arc<Self>) -> Reservation {
        Reservation { pool: self.clone(), size: 0, spare: 0 }
    }
}

/// Bytes taken from a pool, and given back on drop.
pub(crate) struct Reservation {
    pool: Arc<MemoryPool>,
    size: u64,
    /// The room to grow that it was given, which others may have taken since.
    spare: u64,
}

impl Reservation {
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn pool(&self) -> &MemoryPool {
        &self.pool
    }

    /// Grows to at least `size` from free memory, or says how much is missing.
    pub(crate) fn grow_to(&mut self, size: u64) -> Result<(), u64> {
        let extra = size.saturating_sub(self.size);
        self.give_up_room(extra);
        self.pool.take(extra)?;
        self.pool.used.fetch_add(extra, SeqCst);
        self.size += extra;
        Ok(())
    }

    /// Sets room aside for growing to `size`, if it is free.
    pub(crate) fn keep_room_for(&mut self, size: u64) {
        let room = size.saturating_sub(self.size + self.spare);
        if self.pool.take_free(room).is_ok() {
            self.pool.used.fetch_add(room, SeqCst);
            self.pool.spare.fetch_add(room, SeqCst);
            self.spare += room;
        }
    }

    pub(crate) fn has_room_for(&self, size: u64) -> bool {
        size <= self.size + self.spare
    }

    fn give_up_room(&mut self, most: u64) {
        let room = self.spare.min(most);
        if room > 0 {
            self.spare -= room;
            self.pool.free_spare(room);
        }
    }

    /// Shrinks to at most `size`, with no room to grow.
    pub(crate) fn shrink_to(&mut self, size: u64) {
        self.give_up_room(u64::MAX);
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
