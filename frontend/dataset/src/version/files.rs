//! The files that a table reads, as they are now.

use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionState;
use futures::TryStreamExt;
use object_store::path::{Path, PathPart};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use crate::error::CacheError;

/// A query waits for the listing, so a large folder is shared among tasks.
const FILES_A_TASK: usize = 128;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct FileVersion {
    path: Path,
    size: u64,
    modified: Option<SystemTime>,
    tag: Option<String>,
    /// Tells a local file from one of the same size and time that was moved over it.
    inode: Option<u64>,
}

/// Where `url` is on this machine, unless another store was registered for `file://`.
pub(crate) fn local_path(url: &ListingTableUrl, store: &dyn ObjectStore) -> Option<PathBuf> {
    let is_local = url.scheme() == "file" && store.to_string() == "LocalFileSystem(file:///)";
    is_local.then(|| url.get_url().to_file_path().ok())?
}

/// One path of a table, and which of the files there it reads.
pub(super) struct Place<'a> {
    url: &'a ListingTableUrl,
    extension: &'a str,
    store: Arc<dyn ObjectStore>,
    /// The way to it on this machine.
    pub local: Option<PathBuf>,
    /// Whether only the subfolders of partitions count.
    pub is_flat: bool,
}

impl<'a> Place<'a> {
    pub fn new(url: &'a ListingTableUrl, extension: &'a str, state: &SessionState) -> Result<Self> {
        let store = state.runtime_env().object_store(url)?;
        let is_flat = state.config_options().execution.listing_table_ignore_subdirectory;
        Ok(Self { url, extension, local: local_path(url, store.as_ref()), store, is_flat })
    }

    /// The files that a scan would read, mostly in the same order each time.
    pub async fn list(self) -> Result<Vec<FileVersion>> {
        let Self { url, extension, store, local, is_flat } = self;
        let vanished = || CacheError::SourceVanished(url.to_string()).into();

        // Local files are looked at directly: their store makes a URL for each, on another thread.
        let mut files = match local.map(|path| (fs::metadata(&path), path)) {
            Some((Ok(file), _)) if file.is_file() => {
                return Ok(vec![FileVersion::local(url.prefix().clone(), &file)]);
            }
            Some((Err(error), _)) if error.kind() == ErrorKind::NotFound => return Err(vanished()),
            Some((_, folder)) => walk_on_all_cores(folder, url.prefix()).await?,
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
        files.retain(|file| {
            file.path.as_ref().ends_with(extension) && url.contains(&file.path, is_flat)
        });
        Ok(files)
    }
}

/// Every file beneath a local folder, whose path in its store is `prefix`.
///
/// It runs on the workers, as reads of disk blocks do. Each of the many threads for blocking work
/// would keep memory of its own.
async fn walk_on_all_cores(folder: PathBuf, prefix: &Path) -> Result<Vec<FileVersion>> {
    let (mut entries, mut shares) = (fs::read_dir(folder)?, Vec::new());
    // Each share is looked at while the next is being read, and the last one here.
    let mut files = loop {
        let share = entries.by_ref().take(FILES_A_TASK).collect::<io::Result<Vec<_>>>()?;
        if share.len() < FILES_A_TASK {
            break walk(&share, prefix)?;
        }
        let prefix = prefix.clone();
        shares.push(SpawnedTask::spawn(async move { walk(&share, &prefix) }));
    };
    for share in shares {
        files.extend(share.await.map_err(|error| DataFusionError::ExecutionJoin(error.into()))??);
    }
    Ok(files)
}

fn entries_of(folder: &std::path::Path) -> io::Result<Vec<DirEntry>> {
    fs::read_dir(folder)?.collect()
}

/// A loop of links ends in the system's error.
fn walk(entries: &[DirEntry], prefix: &Path) -> io::Result<Vec<FileVersion>> {
    let mut files = Vec::with_capacity(entries.len());
    for entry in entries {
        match visit(entry, prefix, &mut files) {
            // A broken link, or a file that has just been deleted.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            outcome => outcome?,
        }
    }
    Ok(files)
}

fn visit(entry: &DirEntry, prefix: &Path, files: &mut Vec<FileVersion>) -> io::Result<()> {
    // Asking through the open folder spares the system a walk down the whole path.
    let found = match entry.metadata()? {
        link if link.is_symlink() => fs::metadata(entry.path())?,
        found => found,
    };
    let name = entry.file_name();
    let name = name.to_string_lossy();
    let path = prefix.clone().join(PathPart::parse(&name).map_err(io::Error::other)?);
    if found.is_dir() {
        files.extend(walk(&entries_of(&entry.path())?, &path)?);
    } else if found.is_file() {
        files.push(FileVersion::local(path, &found));
    }
    Ok(())
}

impl FileVersion {
    fn local(path: Path, file: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = Some(std::os::unix::fs::MetadataExt::ino(file));
        #[cfg(not(unix))]
        let inode = None;
        Self { path, size: file.len(), modified: file.modified().ok(), tag: None, inode }
    }
}

impl From<ObjectMeta> for FileVersion {
    fn from(object: ObjectMeta) -> Self {
        Self {
            path: object.location,
            size: object.size,
            modified: Some(object.last_modified.into()),
            tag: object.e_tag,
            inode: None,
        }
    }
}
