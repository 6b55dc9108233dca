//! Counting a cached RDD's hits, and telling why it was computed again.
//!
//! A read counts once its task has succeeded. An executor sends its reads with its reply, so all
//! the counts are on the driver.

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use charcloth_journal::{CacheHistory, Cause};
use charcloth_storage_core::{BlockId, BlockManagerId, Master};
use futures::FutureExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::StorageLevel;

/// A task's use of one cached partition.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Visit {
    pub rdd: u32,
    pub partition: usize,
    pub level: StorageLevel,
    pub found: Found,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Found {
    Here,
    Elsewhere,
    /// The task computed it, and says whether it fitted.
    Nowhere {
        is_stored: bool,
    },
}

#[derive(Default)]
pub(crate) struct Tally {
    pub history: CacheHistory,
    hits: AtomicU64,
    /// The partitions that have been computed, whether or not they fitted.
    computed: Mutex<HashSet<usize>>,
}

impl Tally {
    pub fn hits(&self) -> u64 {
        self.hits.load(Relaxed)
    }

    /// Counts the visit of a task that ran on `node`.
    pub fn count(&self, visit: Visit, node: &BlockManagerId, master: &dyn Master) {
        let Visit { rdd, partition, found, .. } = visit;
        let Found::Nowhere { is_stored } = found else {
            self.hits.fetch_add(1, Relaxed);
            // A leaving executor may have handed it on.
            if matches!(found, Found::Here) {
                self.history.set_holder(partition, Some(node));
            }
            return;
        };
        let is_first = self.computed.lock().insert(partition);
        if !is_first && let Some(cause) = self.cause(visit, node, master) {
            self.history.record(format_args!("RDD {rdd}"), cause, 1);
        }
        self.history.set_holder(partition, is_stored.then_some(node));
    }

    /// `None` if it was not missing: another node has it, and had perhaps only just computed it.
    fn cause(&self, visit: Visit, node: &BlockManagerId, master: &dyn Master) -> Option<Cause> {
        let Some(holder) = self.history.holder(visit.partition) else {
            return Some(Cause::DidNotFit);
        };
        let block = BlockId::Rdd { rdd: visit.rdd, partition: visit.partition as u32 };
        let holders = || master.locations(&block).now_or_never().and_then(Result::ok);
        let is_held = holder != *node && holders().is_some_and(|all| all.contains(&holder));
        (!is_held).then(|| Cause::of_missing(visit.level, Some(&holder), master))
    }
}
