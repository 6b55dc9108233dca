//! The owner of all entries and settings.

use std::fmt;
use std::sync::{Arc, OnceLock};

use charcloth_cleaner::ContextCleaner;
use charcloth_journal::Journal;
use charcloth_storage_columnar::ColumnEncoding;
use charcloth_storage_core::{BlockManager, StorageLevel};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use parking_lot::RwLock;

use crate::entry::Entry;
use crate::executors::Executors;
use crate::info::CacheInfo;
use crate::plan::{Key, Marker, Matcher, analyse};
use crate::progress::RunningFills;
use crate::registry::Registry;
use crate::settings::CacheSettings;
use crate::version::{FolderWatches, Watcher};

/// The DataFrame and table caches of one application, shared by all sessions it is installed in.
///
/// Dropping it frees every entry, and those sessions' queries then run uncached.
pub struct CacheManager {
    pub(crate) blocks: Arc<BlockManager>,
    pub(crate) cleaner: Arc<ContextCleaner>,
    pub(crate) encodings: Vec<Arc<dyn ColumnEncoding>>,
    /// Set on a cluster's driver.
    pub(crate) executors: OnceLock<Arc<dyn Executors>>,
    pub(crate) folders: FolderWatches,
    pub(crate) journal: OnceLock<Arc<Journal>>,
    pub(crate) registry: Registry,
    pub(crate) running: Arc<RunningFills>,
    pub(crate) watchers: RwLock<Vec<Watcher>>,
    settings: RwLock<CacheSettings>,
}

impl CacheManager {
    /// A cache that keeps its rows in `blocks`, and tries `encodings` beside the built-in ones.
    ///
    /// `cleaner` announces the end of each entry, and sweeps away those over dropped tables. If it
    /// does not track references, every entry stays until it is removed.
    pub fn new(
        blocks: Arc<BlockManager>,
        cleaner: Arc<ContextCleaner>,
        settings: CacheSettings,
        encodings: Vec<Arc<dyn ColumnEncoding>>,
    ) -> Arc<Self> {
        let manager = Arc::new(Self {
            blocks,
            cleaner,
            encodings,
            executors: OnceLock::new(),
            folders: FolderWatches::default(),
            journal: OnceLock::new(),
            registry: Registry::default(),
            running: Arc::default(),
            watchers: RwLock::default(),
            settings: RwLock::new(settings),
        });
        manager.cleaner.on_sweep(&manager, |manager| manager.registry.sweep());
        manager
    }

    /// The settings in force.
    pub fn settings(&self) -> CacheSettings {
        self.settings.read().clone()
    }

    /// Changes the settings for later fills and queries.
    pub fn set_settings(&self, settings: CacheSettings) {
        *self.settings.write() = settings;
    }

    /// Describes every entry, oldest first, as `SHOW CACHE` does.
    pub fn entries(&self) -> Vec<CacheInfo> {
        self.registry.sweep();
        self.registry.entries().iter().map(|entry| CacheInfo::of(entry)).collect()
    }

    /// Removes every entry. Running queries finish on the rows they began with.
    pub fn clear_cache(&self) {
        self.registry.clear();
    }

    /// The entry that is the whole of `plan`.
    pub(crate) fn find(
        &self,
        plan: LogicalPlan,
        state: &SessionState,
    ) -> Result<Option<Arc<Entry>>> {
        self.registry.sweep();
        let (plan, _owned) = Marker::disown(plan)?;
        let matcher = Matcher::new(self.registry.entries(), &state.config_options().catalog);
        Ok(matcher.entry_of(&analyse(plan, state)?))
    }

    /// The entry for `plan`, made if there is none. Only the caller holds a new one.
    ///
    /// `level` is for a new entry; the caller moves an old one once it has succeeded.
    pub(crate) fn find_or_add(
        &self,
        plan: LogicalPlan,
        level: Option<StorageLevel>,
        state: &SessionState,
    ) -> Result<Option<Arc<Entry>>> {
        let level = level.unwrap_or(self.settings().default_level);
        if level == StorageLevel::NONE {
            return Ok(None);
        }
        self.registry.sweep();
        let (plan, ancestors) = Marker::disown(plan)?;
        let plan = analyse(plan, state)?;
        let catalog = &state.config_options().catalog;
        let entry = self.registry.find_or_add(
            |entries| Matcher::new(entries, catalog).entry_of(&plan),
            || Ok(Entry::new(Key::new(&plan, state)?, level, ancestors, &self.cleaner)),
        )?;
        Ok(Some(entry))
    }
}

impl Drop for CacheManager {
    /// DataFrames may outlive the cache, and must not keep its blocks.
    fn drop(&mut self) {
        self.clear_cache();
    }
}

impl fmt::Debug for CacheManager {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CacheManager")
            .field("settings", &self.settings())
            .field("entries", &self.registry.entries())
            .finish_non_exhaustive()
    }
}
