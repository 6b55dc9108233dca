//! Cached partitions whose tasks have not succeeded yet.
//!
//! A task's accumulator updates count only if it succeeds. Were its retry to read the partition
//! that it had cached, the updates made in computing that partition would be lost. So a block is
//! invisible until a task that produced it succeeds, and is removed if all of them fail.
//!
//! On a cluster a task has succeeded only when the driver has its reply. So the driver keeps the
//! list of visible partitions, and sends it with each stage.

use std::collections::{HashMap, HashSet};

use charcloth_storage_core::BlockId;
use parking_lot::Mutex;

use crate::Executors;
use crate::lineage::Node;
use crate::run::Attempt;

/// On a driver, the partitions of a cached RDD that executors' replies have accounted for.
#[derive(Default)]
pub(crate) struct Visible(Mutex<HashSet<usize>>);

impl Visible {
    pub fn insert(&self, partition: usize) {
        self.0.lock().insert(partition);
    }

    /// Whether each partition is visible, and stored somewhere.
    pub fn stored(&self, node: &Node, executors: &dyn Executors) -> impl Iterator<Item = bool> {
        let is_tracked = node.engine().settings.visibility_tracking;
        (0..node.partitions()).map(move |partition| {
            let is_visible = !is_tracked || self.0.lock().contains(&partition);
            is_visible && !executors.holders(&node.block(partition)).is_empty()
        })
    }
}

/// The blocks on this node whose producers are still running.
#[derive(Default)]
pub(crate) struct Visibility {
    invisible: Mutex<HashMap<BlockId, Pending>>,
}

#[derive(Default)]
struct Pending {
    producers: usize,
    has_updates: bool,
}

impl Visibility {
    /// Notes that `attempt` has computed a block, before the block can be read.
    pub fn produce(&self, attempt: &Attempt, id: &BlockId, has_updates: bool) {
        if attempt.engine.settings.visibility_tracking {
            let mut invisible = self.invisible.lock();
            let pending = invisible.entry(id.clone()).or_default();
            pending.has_updates |= has_updates;
            pending.producers += usize::from(attempt.produced.borrow_mut().insert(id.clone()));
        }
    }

    /// Whether `attempt` may read a stored block. An invisible one makes it a producer too, and it
    /// must then compute the partition itself unless that would update no accumulator.
    pub fn admit(&self, attempt: &Attempt, id: &BlockId) -> bool {
        let mut invisible = self.invisible.lock();
        let Some(pending) = invisible.get_mut(id) else {
            return true;
        };
        let is_newcomer = attempt.produced.borrow_mut().insert(id.clone());
        pending.producers += usize::from(is_newcomer);
        !(is_newcomer && pending.has_updates)
    }

    /// For an attempt that stopped part-way through a partition, and so made only some updates.
    pub fn withdraw(&self, attempt: &Attempt, id: &BlockId) {
        if attempt.produced.borrow_mut().remove(id) {
            self.give_up(attempt, id);
        }
    }

    pub fn settle(&self, attempt: &Attempt, succeeded: bool) {
        for id in attempt.produced.take() {
            if succeeded {
                self.invisible.lock().remove(&id);
            } else {
                self.give_up(attempt, &id);
            }
        }
    }

    fn give_up(&self, attempt: &Attempt, id: &BlockId) {
        let (blocks, mut invisible) = (&attempt.engine.blocks, self.invisible.lock());
        let Some(pending) = invisible.get_mut(id) else {
            return;
        };
        pending.producers = pending.producers.saturating_sub(1);
        if pending.producers == 0 {
            // Under the lock, so that no task finds the block and takes it for visible.
            blocks.discard_block(id);
            // A discarded block can be read for as long as it is held open, so it stays invisible.
            match blocks.status(id) {
                Some(_) => invisible
                    .retain(|id, pending| pending.producers > 0 || blocks.status(id).is_some()),
                None => drop(invisible.remove(id)),
            }
        }
    }
}
