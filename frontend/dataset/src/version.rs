//! The state of the sources behind an entry, to tell when they have changed.

mod files;

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::TableSource;
use futures::future::try_join_all;

pub(crate) use self::files::local_path;
use self::files::{FileVersion, list};
use crate::manager::CacheManager;
use crate::source::{Source, provider_as};

/// Lets the cache follow a table of your own, as it follows files.
///
/// Implement it for your [`TableProvider`], and name that type to [`CacheManager::watch`].
#[async_trait]
pub trait SourceVersion: TableProvider {
    /// Any text that changes whenever the table's rows do, such as a snapshot id. A query that
    /// reads a cache over the table asks first, and refills it if the answer is new.
    async fn version(&self) -> Result<String>;
}

/// Finds the [`SourceVersion`] of a provider of one type.
pub(crate) type Watcher = fn(&dyn TableSource) -> Option<&dyn SourceVersion>;

/// Some sources, as they were at one moment.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Version {
    /// Those of each path, sorted.
    files: Vec<Vec<FileVersion>>,
    reported: Vec<String>,
}

impl CacheManager {
    /// Has every table whose provider is a `P` report its version.
    pub fn watch<P: SourceVersion>(&self) {
        self.watchers.write().push(|table| Some(provider_as::<P>(table)?));
    }

    /// Asks the stores themselves, never DataFusion's listing cache.
    pub(crate) async fn version(
        &self,
        sources: &[Source],
        state: &SessionState,
    ) -> Result<Version> {
        let (mut listings, mut reports) = (Vec::new(), Vec::new());
        for source in sources {
            if let Some(table) = source.files() {
                let extension = &table.options().file_extension;
                listings.extend(table.table_paths().iter().map(|url| list(url, extension, state)));
            }
            let watched = self.watchers.read().iter().find_map(|find| find(source.table()));
            reports.extend(watched.map(SourceVersion::version));
        }
        Ok(Version { files: try_join_all(listings).await?, reported: try_join_all(reports).await? })
    }
}

impl Version {
    /// Whether `later` has all of these files unchanged.
    pub fn is_part_of(&self, later: &Self) -> bool {
        let mut paths = self.files.iter().zip(&later.files);
        paths.all(|(then, now)| then.iter().all(|file| now.binary_search(file).is_ok()))
    }
}

/// Turns off DataFusion's listing cache, which never expires and so hides new files.
pub(crate) fn disable_listing_cache(runtime: &RuntimeEnv) {
    if let Some(listings) = runtime.cache_manager.get_list_files_cache() {
        listings.update_cache_limit(0);
    }
}

/// Makes DataFusion read footers and statistics again: it judges them by size and time alone.
pub(crate) fn forget_file_metadata(runtime: &RuntimeEnv) {
    runtime.cache_manager.get_file_metadata_cache().clear();
    if let Some(statistics) = runtime.cache_manager.get_file_statistic_cache() {
        statistics.clear();
    }
}
