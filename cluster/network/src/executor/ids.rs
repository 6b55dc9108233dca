//! The RDD and broadcast ids that an executor gives out without asking the driver.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// An executor's RDD ids repeat after 2^20 of them, and its range is reused 2^11 executors later.
const RDD_BITS: u32 = 20;

/// The driver counts up from 0. Executors share the upper half of the ids, by their seats.
pub(super) struct Ids {
    seat: u32,
    rdds: AtomicU32,
    broadcasts: AtomicU32,
}

impl Ids {
    pub(super) fn new(seat: u32) -> Self {
        Self { seat, rdds: 0.into(), broadcasts: 0.into() }
    }

    pub(super) fn rdd(&self) -> u32 {
        (1 << 31) | (self.seat << RDD_BITS) | (self.rdds.fetch_add(1, Relaxed) % (1 << RDD_BITS))
    }

    pub(super) fn broadcast(&self) -> u64 {
        (1 << 63) | (u64::from(self.seat) << 32) | u64::from(self.broadcasts.fetch_add(1, Relaxed))
    }
}
