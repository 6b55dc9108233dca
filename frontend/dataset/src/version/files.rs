//! The files that a table reads, as they are now.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::SystemTime;

use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionState;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use walkdir::WalkDir;

use crate::error::CacheError;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileVersion {
    path: Path,
    size: u64,
    modified: Option<SystemTime>,
    tag: Option<String>,
}

/// Where `url` is on this machine, unless another store was registered for `file://`.
pub(crate) fn local_path(url: &ListingTableUrl, store: &dyn ObjectStore) -> Option<PathBuf> {
    let is_local = url.scheme() == "file" && store.to_string() == "LocalFileSystem(file:///)";
    is_local.then(|| url.get_url().to_file_path().ok())?
}

/// The files that a scan of `url` would read, in a fixed order.
pub(super) async fn list(
    url: &ListingTableUrl,
    extension: &str,
    state: &SessionState,
) -> Result<Vec<FileVersion>> {
    let store = state.runtime_env().object_store(url)?;
    let vanished = || CacheError::SourceVanished(url.to_string()).into();

    // Local files are looked at directly: their store makes a URL for each, on another thread.
    let mut files = match local_path(url, store.as_ref()).map(|path| (fs::metadata(&path), path)) {
        Some((Ok(file), _)) if file.is_file() => {
            return Ok(vec![FileVersion::local(url.prefix().clone(), &file)]);
        }
        Some((Err(error), _)) if error.kind() == ErrorKind::NotFound => return Err(vanished()),
        Some((_, folder)) => {
            let prefix = url.prefix().clone();
            let walked = SpawnedTask::spawn_blocking(move || walk(folder, &prefix)).await;
            walked.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))??
        }
        None => {
            if !url.is_collection() {
                match store.head(url.prefix()).await {
                    Ok(file) => return Ok(vec![file.into()]),
                    Err(object_store::Error::NotFound { .. }) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            let objects = store.list(Some(url.prefix())).map_ok(FileVersion::from);
            let objects: Vec<_> = objects.try_collect().await?;
            // Stores have no folders: only a trailing slash tells an empty table from a lost file.
            if objects.is_empty() && !url.is_collection() {
                return Err(vanished());
            }
            objects
        }
    };
    let flat = state.config_options().execution.listing_table_ignore_subdirectory;
    files.retain(|file| file.path.as_ref().ends_with(extension) && url.contains(&file.path, flat));
    files.sort_unstable();
    Ok(files)
}

/// Every file beneath a local folder, whose path in its store is `prefix`.
fn walk(folder: PathBuf, prefix: &Path) -> io::Result<Vec<FileVersion>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(&folder).follow_links(true) {
        let (file, entry) = match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
            Ok(found) => found,
            // A broken link, or a file that has just been deleted.
            Err(error) if error.io_error().is_some_and(|e| e.kind() == ErrorKind::NotFound) => {
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        if file.is_file() {
            let names = entry.path().strip_prefix(&folder).map_err(io::Error::other)?.iter();
            let path =
                names.fold(prefix.to_string(), |path, name| path + "/" + &name.to_string_lossy());
            files.push(FileVersion::local(Path::parse(path).map_err(io::Error::other)?, &file));
        }
    }
    Ok(files)
}

impl FileVersion {
    fn local(path: Path, file: &Metadata) -> Self {
        // The inode tells a file from one of the same size and time that was moved over it.
        #[cfg(unix)]
        let tag = Some(std::os::unix::fs::MetadataExt::ino(file).to_string());
        #[cfg(not(unix))]
        let tag = None;
        Self { path, size: file.len(), modified: file.modified().ok(), tag }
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
