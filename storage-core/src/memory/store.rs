//! Which blocks are in memory, and which of them would have to go to make room.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{MemoryBlock, MemoryMode, MemoryPool, Reservation};
use crate::{BlockId, EvictionPolicy, StorageLevel};

pub(crate) struct MemoryStore {
    pub(crate) on_heap: Arc<MemoryPool>,
    off_heap: Arc<MemoryPool>,
    residents: Mutex<Residents>,
}

struct Residents {
    charges: HashMap<BlockId, (MemoryMode, u64)>,
    policy: Box<dyn EvictionPolicy>,
}

impl MemoryStore {
    pub(crate) fn new(on_heap: u64, off_heap: u64, policy: Box<dyn EvictionPolicy>) -> Self {
        Self {
            on_heap: MemoryPool::new(MemoryMode::OnHeap, on_heap),
            off_heap: MemoryPool::new(MemoryMode::OffHeap, off_heap),
            residents: Mutex::new(Residents { charges: HashMap::new(), policy }),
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

    pub(crate) fn stored(&self, id: &BlockId, block: &MemoryBlock) {
        let mut residents = self.residents.lock();
        residents.charges.insert(id.clone(), (block.reservation.pool().mode, block.size()));
        residents.policy.stored(id, block.size());
    }

    pub(crate) fn read(&self, id: &BlockId) {
        self.residents.lock().policy.used(id);
    }

    pub(crate) fn removed(&self, id: &BlockId) {
        let mut residents = self.residents.lock();
        residents.charges.remove(id);
        residents.policy.removed(id);
    }

    /// Claims blocks in the policy's order until they cover `needed` bytes, or claims none.
    pub(crate) fn claim_victims<G>(
        &self,
        mode: MemoryMode,
        needed: u64,
        claim: impl Fn(&BlockId) -> Option<G>,
    ) -> Option<Vec<G>> {
        // Declared first, so dropped after the mutex: releasing a claim may remove its block.
        let mut claimed = Vec::new();
        let residents = self.residents.lock();
        let mut covered = 0;
        for id in residents.policy.victims() {
            if let Some(&(victim_mode, size)) = residents.charges.get(id)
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
