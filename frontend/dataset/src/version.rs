//! The state of the sources behind an entry, to tell when they have changed.

mod files;
mod listing;
#[cfg_attr(not(target_os = "linux"), path = "version/unwatched.rs")]
mod watch;

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::TableSource;
use futures::future::try_join_all;

use self::files::Place;
pub(crate) use self::files::local_path;
use self::listing::Listing;
pub(crate) use self::watch::FolderWatches;
use crate::manager::CacheManager;
use crate::settings::Revalidate;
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
pub(crate) struct Version {
    /// One for each path.
    listings: Vec<Listing>,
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
        let listings = try_join_all(places(sources, state)?.into_iter().map(Listing::of)).await?;
        Ok(Version { listings, reported: self.reported(sources).await? })
    }

    /// Whether `sources` are still as they were when `version` was taken of them.
    pub(crate) async fn is_current(
        &self,
        version: &Version,
        sources: &[Source],
        state: &SessionState,
    ) -> Result<bool> {
        let listings = version.listings.iter().zip(places(sources, state)?);
        let watches = (self.settings().revalidate == Revalidate::Watch).then_some(&self.folders);
        let checks = listings.map(|(listing, place)| listing.is_current(place, watches));
        let are_current = try_join_all(checks).await?;
        Ok(self.reported(sources).await? == version.reported && !are_current.contains(&false))
    }

    async fn reported(&self, sources: &[Source]) -> Result<Vec<String>> {
        let mut reports = Vec::new();
        for source in sources {
            let watched = self.watchers.read().iter().find_map(|find| find(source.table()));
            reports.extend(watched.map(SourceVersion::version));
        }
        try_join_all(reports).await
    }
}

impl Version {
    /// Whether `later` has all of these files unchanged.
    pub fn is_part_of(&self, later: &Self) -> bool {
        self.listings.iter().zip(&later.listings).all(|(then, now)| then.is_part_of(now))
    }
}

fn places<'a>(sources: &'a [Source], state: &SessionState) -> Result<Vec<Place<'a>>> {
    let mut places = Vec::new();
    for table in sources.iter().filter_map(Source::files) {
        for url in table.table_paths() {
            places.push(Place::new(url, &table.options().file_extension, state)?);
        }
    }
    Ok(places)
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
