//! Cleaning up after a broadcast that was never finished.

use std::sync::{Arc, Weak};

use charcloth_storage_core::BlockGroup;

use crate::{Broadcast, BroadcastDescriptor, BroadcastManager};

/// Removes every part of a new broadcast on drop, unless it was finished.
pub(crate) struct Creation<'a> {
    manager: &'a Arc<BroadcastManager>,
    pub(crate) id: u64,
    finished: bool,
}

impl<'a> Creation<'a> {
    pub(crate) fn begin(manager: &'a Arc<BroadcastManager>) -> Self {
        Self { manager, id: manager.blocks.master().new_broadcast_id(), finished: false }
    }

    pub(crate) fn finish<T>(
        mut self,
        descriptor: BroadcastDescriptor,
        local: Weak<T>,
    ) -> Broadcast<T> {
        self.finished = true;
        Broadcast::new(self.manager.clone(), descriptor, local)
    }
}

impl Drop for Creation<'_> {
    fn drop(&mut self) {
        if !self.finished {
            self.manager.factory.withdraw(self.id);
            self.manager.blocks.discard_group(BlockGroup::Broadcast(self.id));
        }
    }
}
