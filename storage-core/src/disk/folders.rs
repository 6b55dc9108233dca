//! The hashed folders that hold block files.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use parking_lot::RwLock;
use uuid::Uuid;

use crate::{BlockId, Result, StorageError};

/// Maps each block to `{local dir}/blockmgr-{uuid}/{xx}/{block name}`, as Spark does.
///
/// The folders are private to the user. They are made on first need, and removed on drop.
#[derive(Debug)]
pub struct DiskBlockManager {
    roots: Vec<PathBuf>,
    sub_directories: usize,
    /// Held while a file is made, so that nothing appears after the folders have gone.
    stopped: RwLock<bool>,
}

impl DiskBlockManager {
    /// Spark's default for `spark.diskStore.subDirectories`.
    pub const DEFAULT_SUB_DIRECTORIES: usize = 64;

    /// Checks that every local directory can be written, and makes those that are missing.
    pub fn new(local_dirs: Vec<PathBuf>, sub_directories: usize) -> Result<Self> {
        if local_dirs.is_empty() {
            return Err(StorageError::InvalidSettings("at least one local directory is needed"));
        }
        if sub_directories == 0 {
            return Err(StorageError::InvalidSettings(
                "the number of sub-directories must be positive",
            ));
        }
        let roots = local_dirs
            .into_iter()
            .map(|dir| choose_root(&dir).map_err(|cause| StorageError::LocalDirectory(dir, cause)))
            .collect::<Result<_>>()?;
        Ok(Self { roots, sub_directories, stopped: RwLock::new(false) })
    }

    /// Where the block's file is, or would be.
    pub fn path(&self, id: &BlockId) -> PathBuf {
        let name = id.to_string();
        let hash = non_negative_java_hash(&name);
        let root = &self.roots[hash % self.roots.len()];
        let sub_directory = hash / self.roots.len() % self.sub_directories;
        root.join(format!("{sub_directory:02x}")).join(name)
    }

    pub(super) fn create_file(&self, path: &Path) -> io::Result<File> {
        let stopped = self.stopped.read();
        if *stopped {
            return Err(io::Error::other(StorageError::Stopped));
        }
        if let Some(folder) = path.parent() {
            create_private_folder(folder)?;
        }
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create(true).truncate(true).open(path)
    }

    pub(super) fn stop(&self) {
        *self.stopped.write() = true;
        for root in &self.roots {
            if let Err(error) = fs::remove_dir_all(root)
                && error.kind() != ErrorKind::NotFound
            {
                tracing::warn!("cannot remove {}: {error}", root.display());
            }
        }
    }
}

impl Drop for DiskBlockManager {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Names a folder in `local_dir`, and proves that it can be made.
fn choose_root(local_dir: &Path) -> io::Result<PathBuf> {
    let root = path::absolute(local_dir)?.join(format!("blockmgr-{}", Uuid::new_v4()));
    fs::create_dir_all(&root)?;
    fs::remove_dir(&root)?;
    Ok(root)
}

fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// The absolute value of Java's `String.hashCode`, with Spark's 0 for the one that has none.
fn non_negative_java_hash(name: &str) -> usize {
    let hash = name
        .encode_utf16()
        .fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) as usize
}
