//! Which blocks are in memory, and which of them would have to go to make room.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Lru, MemoryBlock, MemoryMode, MemoryPool, Reservation};
use crate::sync::Mutex;
use crate::{BlockId, EvictionPolicy, StorageLevel};

pub(crate) struct MemoryStore {
    pub(crate) on_heap: Arc<MemoryPool>,
    off_heap: Arc<MemoryPool>,
    residents: Mutex<Residents>,
}

struct Residents {
    charges: HashMap<BlockId, (MemoryMode, u64)>,
    /// The charges summed for each RDD, and under `None` for all blocks.
    totals: HashMap<(MemoryMode, Option<u32>), u64>,
    /// Shuffle blocks only borrow free memory, so they go first and the policy never sees them.
    shuffles: Lru,
    policy: Box<dyn EvictionPolicy>,
}

impl Residents {
    fn ranking(&mut self, id: &BlockId) -> &mut dyn EvictionPolicy {
        if id.is_shuffle() { &mut self.shuffles } else { &mut *self.policy }
    }

    fn total(&self, mode: MemoryMode, rdd: Option<u32>) -> u64 {
        self.totals.get(&(mode, rdd)).copied().unwrap_or(0)
    }

    fn change_totals(&mut self, id: &BlockId, mode: MemoryMode, change: impl Fn(u64) -> u64) {
        for rdd in [None].into_iter().chain(id.rdd().map(Some)) {
            match change(self.total(mode, rdd)) {
                0 => self.totals.remove(&(mode, rdd)),
                total => self.totals.insert((mode, rdd), total),
            };
        }
    }
}

impl MemoryStore {
    pub(crate) fn new(on_heap: u64, off_heap: u64, policy: Box<dyn EvictionPolicy>) -> Self {
        Self {
            on_heap: MemoryPool::new(MemoryMode::OnHeap, on_heap),
            off_heap: MemoryPool::new(MemoryMode::OffHeap, off_heap),
            residents: Mutex::new(Residents {
                charges: HashMap::new(),
                totals: HashMap::new(),
                shuffles: Lru::default(),
                policy,
            }),
        }
    }

    pub(crate) fn used(&self) -> u64 {
        self.on_heap.used() + self.off_heap.used()
    }

    pub(crate) fn capacity(&self) -> u64 {
        self.on_heap.capacity.saturating_add(self.off_heap.capacity)
    }

    pub(crate) fn empty_reservation(&self, level: StorageLevel) -> Reservation {
        match MemoryMode::of(level) {
            MemoryMode::OnHeap => self.on_heap.empty_reservation(),
            MemoryMode::OffHeap => self.off_heap.empty_reservation(),
        }
    }

    pub(crate) fn stored(&self, id: &BlockId, block: &MemoryBlock, cost: Duration) {
        let (mode, size) = (block.reservation.pool().mode, block.size());
        let mut residents = self.residents.lock();
        residents.charges.insert(id.clone(), (mode, size));
        residents.change_totals(id, mode, |total| total + size);
        residents.ranking(id).stored_at_cost(id, size, cost);
    }

    pub(crate) fn read(&self, id: &BlockId) {
        self.residents.lock().ranking(id).used(id);
    }

    pub(crate) fn removed(&self, id: &BlockId) {
        let mut residents = self.residents.lock();
        if let Some((mode, size)) = residents.charges.remove(id) {
            residents.change_totals(id, mode, |total| total - size);
            residents.ranking(id).removed(id);
        }
    }

    /// Claims blocks in eviction order until they cover `needed` bytes, or claims none. The
    /// partitions of `spared_rdd` are passed over.
    pub(crate) fn claim_victims<G>(
        &self,
        mode: MemoryMode,
        needed: u64,
        spared_rdd: Option<u32>,
        claim: impl Fn(&BlockId) -> Option<G>,
    ) -> Option<Vec<G>> {
        // Declared first, so dropped after the mutex: releasing a claim may remove its block.
        let mut claimed = Vec::new();
        let residents = self.residents.lock();
        // Or an RDD that has filled memory would look through itself for each further partition.
        let spared = spared_rdd.map_or(0, |rdd| residents.total(mode, Some(rdd)));
        if residents.total(mode, None) - spared < needed {
            return None;
        }
        let mut covered = 0;
        for id in residents.shuffles.victims().chain(residents.policy.victims()) {
            if (spared_rdd.is_none() || id.rdd() != spared_rdd)
                && let Some(&(victim_mode, size)) = residents.charges.get(id)
                && victim_mode == mode
                && let Some(victim) = claim(id)
            {
                claimed.push(victim);
                covered += size;
                if covered >= needed {
                    return Some(claimed);
                }
            }
        }
        None
    }
}
