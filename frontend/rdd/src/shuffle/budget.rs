//! The memory that tasks may use, out of the budget that they share with blocks.

use charcloth_storage_core::{BlockManager, ExecutionMemory};

use crate::RddSettings;

pub(crate) struct Budget {
    /// The deep size at which a run of records becomes a chunk. It fits a core's cache.
    pub chunk_bytes: usize,
    memory: ExecutionMemory,
    /// What blocks keep, however much tasks ask for.
    protected: u64,
    /// The most for one collection, so that the first task to ask does not starve the rest.
    share: usize,
}

impl Budget {
    pub fn new(blocks: &BlockManager, settings: &RddSettings) -> Self {
        let memory = blocks.execution_memory();
        let total = usize::try_from(memory.budget()).unwrap_or(usize::MAX);
        let share = total / settings.cores;
        Self {
            chunk_bytes: (share / 256).clamp(4 << 10, 256 << 10),
            protected: (total as f64 * settings.storage_fraction) as u64,
            share,
            memory,
        }
    }

    /// A few chunks in flight, which are not charged. So a small shuffle evicts nothing, and a task
    /// can always go on.
    pub fn working_bytes(&self) -> usize {
        8 * self.chunk_bytes
    }
}

/// What one collection may hold. It is given back on drop.
pub(super) struct Allowance<'a> {
    budget: &'a Budget,
    charged: usize,
}

impl<'a> Allowance<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, charged: 0 }
    }

    /// What the collection may grow to before it asks again. The other half is room for its
    /// vectors to double, or to be sorted.
    pub fn limit(&self) -> usize {
        (self.budget.working_bytes() + self.charged) / 2
    }

    /// Makes room for a collection of `size` to grow by half. False means that it must spill.
    pub fn grow_beyond(&mut self, size: usize) -> bool {
        let Budget { memory, protected, share, .. } = self.budget;
        let wanted = size.saturating_mul(3).saturating_sub(self.budget.working_bytes());
        let more = wanted.saturating_sub(self.charged);
        let is_granted = wanted <= *share && memory.try_acquire(more as u64, *protected);
        if is_granted {
            self.charged += more;
        }
        is_granted
    }

    pub fn release(&mut self) {
        self.budget.memory.release(std::mem::take(&mut self.charged) as u64);
    }
}

impl Drop for Allowance<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
