//! DataFusion's memory pool, drawn from the cache's budget.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::common::{human_readable_size, resources_err};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool, MemoryReservation};

use crate::settings::MEMORY;
use crate::storage::ExecutionMemory;

const MOST_LEFT_TO_SMALL: u64 = 16 << 20;

/// Gives queries free memory first, and then the memory of blocks that it evicts.
#[derive(Debug)]
pub(crate) struct UnifiedPool {
    memory: ExecutionMemory,
    storage_fraction: f64,
    /// The bytes held by consumers that cannot spill.
    unspillable: AtomicU64,
}

impl UnifiedPool {
    pub fn new(memory: ExecutionMemory, storage_fraction: f64) -> Self {
        Self { memory, storage_fraction, unspillable: AtomicU64::new(0) }
    }

    /// The bytes of blocks that this consumer may not evict.
    ///
    /// The share is of what unspillable consumers leave. Were it of the whole budget, a large join
    /// and the cache could between them leave a sort too little even to spill.
    fn protected_from(&self, reservation: &MemoryReservation) -> u64 {
        if !reservation.consumer().can_spill() {
            return 0;
        }
        let shared = (self.memory.budget()).saturating_sub(self.unspillable.load(Relaxed));
        (shared as f64 * self.storage_fraction) as u64
    }

    /// Whether the consumer can spill, and would hold enough for that to help. A small one may fail
    /// if it is refused, as DataFusion's merge of spilled groups does.
    fn should_spill(&self, reservation: &MemoryReservation, bytes: usize) -> bool {
        reservation.consumer().can_spill()
            && reservation.size().saturating_add(bytes) as u64 > self.left_to_small()
    }

    fn left_to_small(&self) -> u64 {
        (self.memory.budget() / 8).min(MOST_LEFT_TO_SMALL)
    }

    fn try_acquire(&self, reservation: &MemoryReservation, bytes: usize) -> bool {
        if !self.should_spill(reservation, bytes) {
            return self.memory.try_acquire(bytes as u64, 0);
        }
        let wanted = (self.memory.held() + self.left_to_small()).saturating_add(bytes as u64);
        wanted <= self.memory.budget()
            && self.memory.try_acquire(bytes as u64, self.protected_from(reservation))
    }

    fn note_growth(&self, reservation: &MemoryReservation, bytes: usize) {
        if !reservation.consumer().can_spill() {
            self.unspillable.fetch_add(bytes as u64, Relaxed);
        }
    }
}

impl MemoryPool for UnifiedPool {
    fn name(&self) -> &str {
        "unified"
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        if !self.try_acquire(reservation, bytes) {
            return resources_err!(
                "{} needs {} more, and {self}; raise it with --memory or the setting {MEMORY}",
                reservation.consumer().name(),
                human_readable_size(bytes)
            );
        }
        self.note_growth(reservation, bytes);
        Ok(())
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        (self.memory).acquire(bytes as u64, self.protected_from(reservation));
        self.note_growth(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.memory.release(bytes as u64);
        if !reservation.consumer().can_spill() {
            self.unspillable.fetch_sub(bytes as u64, Relaxed);
        }
    }

    fn reserved(&self) -> usize {
        self.memory.held() as usize
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.memory.budget() as usize)
    }
}

impl fmt::Display for UnifiedPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [queries, cache, budget] =
            [self.memory.held(), self.memory.held_by_blocks(), self.memory.budget()]
                .map(|bytes| human_readable_size(bytes as usize));
        write!(f, "queries hold {queries} and the cache {cache} of a {budget} memory budget")
    }
}
