//! One cached plan, and the state of its rows.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use charcloth_cleaner::{Cleaned, ContextCleaner, Reference};
use charcloth_journal::{CacheHistory, Cause};
use charcloth_storage_core::StorageLevel;
use parking_lot::Mutex;

use crate::claim::Claims;
use crate::fill::Filled;
use crate::plan::Key;
use crate::sort_by::SortBy;

/// A plan that is cached. Its rows come and go; the entry stays until it is removed or dropped.
pub(crate) struct Entry {
    pub id: u64,
    pub key: Arc<Key>,
    pub claims: Claims,
    /// Shared with its blocks, which a running query may hold for longer.
    pub reference: Reference,
    /// Held for the whole of a fill.
    pub filling: tokio::sync::Mutex<()>,
    /// Set while `CACHE TABLE` fills it, which claims it only if that succeeds.
    pub coming_name: Mutex<Option<String>>,
    pub history: CacheHistory,
    /// Rows that were stored in another order are stale.
    pub sort_by: Mutex<SortBy>,
    state: Mutex<State>,
    hits: AtomicU64,
    used: AtomicBool,
}

struct State {
    level: StorageLevel,
    filled: Option<Arc<Filled>>,
    /// Counts resets, so that a fill can tell that one overtook it.
    epoch: u64,
    /// The cached DataFrames that it was built on, kept for its first fill.
    ancestors: Vec<Arc<Entry>>,
    /// Why the next fill is needed, if there has been one before.
    outdated: Option<Cause>,
    removed: bool,
}

impl Entry {
    pub fn new(
        key: Key,
        level: StorageLevel,
        ancestors: Vec<Arc<Entry>>,
        cleaner: &ContextCleaner,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        Self {
            id,
            key: Arc::new(key),
            claims: Claims::default(),
            // Its blocks free themselves as they are dropped, which leaves only the news to tell.
            reference: cleaner.register(Cleaned::Dataset(id), async { Ok(()) }),
            filling: tokio::sync::Mutex::new(()),
            coming_name: Mutex::default(),
            history: CacheHistory::default(),
            sort_by: Mutex::default(),
            state: Mutex::new(State {
                level,
                filled: None,
                epoch: 0,
                ancestors,
                outdated: None,
                removed: false,
            }),
            hits: AtomicU64::new(0),
            used: AtomicBool::new(false),
        }
    }

    /// The names that it was cached by, or else one made from its id.
    pub fn name(&self) -> String {
        let name = self.claims.names().or_else(|| self.coming_name.lock().clone());
        name.unwrap_or_else(|| format!("dataframe_{}", self.id))
    }

    /// DataFusion takes scans of one name for equal, so each entry has its own.
    pub fn scan_name(&self) -> String {
        format!("cache_{}", self.id)
    }

    pub fn level(&self) -> StorageLevel {
        self.state.lock().level
    }

    /// Its rows move when they are next read.
    pub fn set_level(&self, level: StorageLevel) {
        self.state.lock().level = level;
    }

    pub fn filled(&self) -> Option<Arc<Filled>> {
        self.state.lock().filled.clone()
    }

    pub fn epoch(&self) -> u64 {
        self.state.lock().epoch
    }

    /// Keeps a fill that began in `epoch`, unless a reset has come since.
    pub fn store(&self, filled: Filled, epoch: u64) {
        let mut state = self.state.lock();
        if state.epoch == epoch && !state.removed {
            let replaced = state.filled.replace(Arc::new(filled));
            let ancestors = std::mem::take(&mut state.ancestors);
            // Freeing blocks may touch the disk.
            drop(state);
            drop((replaced, ancestors));
        }
    }

    /// Takes its rows out, but lets a running fill be stored.
    pub fn discard(&self) -> Option<Arc<Filled>> {
        self.state.lock().filled.take()
    }

    /// Keeps its rows for a refill to add to, but has the next query check its files, and disowns
    /// any running fill.
    pub fn doubt(&self) {
        self.state.lock().epoch += 1;
    }

    /// Empties it and disowns any running fill. The caller drops the rows, outside its locks.
    #[must_use]
    pub fn reset(&self, cause: Cause) -> Option<Arc<Filled>> {
        let mut state = self.state.lock();
        state.epoch += 1;
        state.filled.take().inspect(|_| state.outdated = Some(cause))
    }

    /// Says why its rows will not do.
    pub fn outdate(&self, cause: Cause) {
        self.state.lock().outdated = Some(cause);
    }

    /// Notes that a fill has computed so many partitions, which is news unless it was the first.
    pub fn count_fill(&self, partitions: u64) {
        let cause = self.state.lock().outdated.take();
        cause.inspect(|cause| self.history.record(self.name(), *cause, partitions));
    }

    /// Ends it for good, though plans may still hold it.
    pub fn remove(&self) {
        self.state.lock().removed = true;
        self.discard();
    }

    pub fn is_removed(&self) -> bool {
        self.state.lock().removed
    }

    pub fn hits(&self) -> u64 {
        self.hits.load(Relaxed)
    }

    pub fn count_hit(&self) {
        self.hits.fetch_add(1, Relaxed);
    }

    pub fn mark_used(&self) {
        self.used.store(true, Relaxed);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if !*self.used.get_mut() && !self.state.get_mut().removed {
            tracing::warn!(
                "a cached DataFrame was dropped before any query read it, and its cache went with \
                 it: hold on to the DataFrame that cache() returns, or call keep_cached()"
            );
        }
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Entry").field(&self.name()).finish()
    }
}
