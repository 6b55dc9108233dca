//! The lineages that an executor has rebuilt lately.
//!
//! Nothing tells an executor that a stage has ended, and the next stage often has the same recipe.
//! So a few lineages are kept for a few seconds.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::Result;
use crate::builder::Rebuilt;
use crate::run::Memo;

/// How many are kept, unless tasks are using more.
const CAPACITY: usize = 8;
const IDLE_TIME: Duration = Duration::from_secs(5);

/// The least recently used comes first.
#[derive(Default)]
pub(crate) struct RecentLineages(Mutex<VecDeque<Arc<Entry>>>);

struct Entry {
    recipe: Bytes,
    last_used: Mutex<Instant>,
    /// Locked while it is rebuilt, so that the other tasks wait for that.
    lineage: Mutex<Option<Arc<Shared>>>,
}

/// What the tasks with one recipe share.
pub(super) struct Shared {
    pub rebuilt: Rebuilt,
    pub memo: Memo,
}

impl RecentLineages {
    /// Lends the lineage of `recipe` to `work`, after rebuilding it if it is not here.
    pub(super) fn with<R>(
        self: &Arc<Self>,
        recipe: &Bytes,
        runtime: &Handle,
        rebuild: impl FnOnce() -> Result<Rebuilt>,
        work: impl FnOnce(&Shared) -> R,
    ) -> Result<R> {
        let (entry, evicted) = self.entry(recipe, runtime);
        drop(evicted);
        let mut slot = entry.lineage.lock();
        let shared = match slot.clone() {
            Some(shared) => shared,
            None => Arc::new(Shared { rebuilt: rebuild()?, memo: Memo::default() }),
        };
        *slot = Some(shared.clone());
        drop(slot);
        let result = work(&shared);
        *entry.last_used.lock() = Instant::now();
        Ok(result)
    }

    fn entry(self: &Arc<Self>, recipe: &Bytes, runtime: &Handle) -> (Arc<Entry>, Vec<Arc<Entry>>) {
        let mut entries = self.0.lock();
        let found = entries.iter().rposition(|entry| entry.recipe == recipe);
        let entry = found.and_then(|at| entries.remove(at)).unwrap_or_else(|| {
            let (last_used, lineage) = (Mutex::new(Instant::now()), Mutex::default());
            let entry = Arc::new(Entry { recipe: recipe.clone(), last_used, lineage });
            runtime.spawn(expire(Arc::downgrade(self), Arc::downgrade(&entry)));
            entry
        });
        entries.push_back(entry.clone());
        let mut evicted = Vec::new();
        while entries.len() > CAPACITY
            && let Some(idle) = entries.iter().position(is_idle)
        {
            evicted.extend(entries.remove(idle));
        }
        (entry, evicted)
    }

    fn remove_if_expired(&self, entry: &Weak<Entry>) -> Option<Arc<Entry>> {
        let mut entries = self.0.lock();
        let at = entries.iter().position(|kept| Arc::as_ptr(kept) == entry.as_ptr())?;
        let has_expired =
            is_idle(&entries[at]) && entries[at].last_used.lock().elapsed() >= IDLE_TIME;
        if has_expired { entries.remove(at) } else { None }
    }
}

fn is_idle(entry: &Arc<Entry>) -> bool {
    Arc::strong_count(entry) == 1
}

async fn expire(recent: Weak<RecentLineages>, entry: Weak<Entry>) {
    while entry.strong_count() > 0 {
        tokio::time::sleep(IDLE_TIME).await;
        if let Some(idle) = recent.upgrade().and_then(|recent| recent.remove_if_expired(&entry)) {
            // It holds users' closures, whose drops do not belong on the thread that serves I/O.
            tokio::task::spawn_blocking(move || drop(idle));
        }
    }
}
