//! The state of the sources behind an entry, to tell when they have changed.

use std::fs::Metadata;
use std::path::PathBuf;
use std::time::SystemTime;

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::TableSource;
use futures::TryStreamExt;
use futures::future::try_join_all;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use crate::error::CacheError;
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

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct FileVersion {
    path: Path,
    size: u64,
    modified: Option<SystemTime>,
    tag: Option<String>,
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

/// Where `url` is on this machine, unless another store was registered for `file://`.
pub(crate) fn local_path(url: &ListingTableUrl, store: &dyn ObjectStore) -> Option<PathBuf> {
    let is_local = url.scheme() == "file" && store.to_string() == "LocalFileSystem(file:///)";
    is_local.then(|| url.get_url().to_file_path().ok())?
}

/// The files that a scan of `url` would read, in a fixed order.
async fn list(
    url: &ListingTableUrl,
    extension: &str,
    state: &SessionState,
) -> Result<Vec<FileVersion>> {
    let store = state.runtime_env().object_store(url)?;
    let vanished = || CacheError::SourceVanished(url.to_string()).into();

    // One system call, where the store would open the file on another thread.
    let local = local_path(url, store.as_ref()).map(std::fs::metadata);
    match &local {
        Some(Ok(file)) if file.is_file() => return Ok(vec![FileVersion::local(url, file)]),
        Some(Err(error)) if error.kind() == std::io::ErrorKind::NotFound => return Err(vanished()),
        _ => {}
    }
    if !url.is_collection() {
        match store.head(url.prefix()).await {
            Ok(file) => return Ok(vec![file.into()]),
            Err(object_store::Error::NotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }

    let objects: Vec<ObjectMeta> = store.list(Some(url.prefix())).try_collect().await?;
    // Object stores have no folders: only a trailing slash tells an empty table from a lost file.
    if objects.is_empty() && local.is_none() && !url.is_collection() {
        return Err(vanished());
    }
    let flat = state.config_options().execution.listing_table_ignore_subdirectory;
    let is_read = |path: &Path| path.as_ref().ends_with(extension) && url.contains(path, flat);
    let mut files: Vec<FileVersion> = objects
        .into_iter()
        .filter(|object| is_read(&object.location))
        .map(FileVersion::from)
        .collect();
    files.sort_unstable();
    Ok(files)
}

impl FileVersion {
    fn local(url: &ListingTableUrl, file: &Metadata) -> Self {
        // The inode tells a file from one of the same size and time that was moved over it.
        #[cfg(unix)]
        let tag = Some(std::os::unix::fs::MetadataExt::ino(file).to_string());
        #[cfg(not(unix))]
        let tag = None;
        Self { path: url.prefix().clone(), size: file.len(), modified: file.modified().ok(), tag }
    }
}

impl From<ObjectMeta> for FileVersion {
    fn from(object: ObjectMeta) -> Self {
        Self {
            path: object.location,
            size: object.size,
            modified: Some(object.last_modified.into()),
            tag: object.e_tag,
        }
    }
}
