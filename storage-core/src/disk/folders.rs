//! The hashed folders that hold block files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::private_folder::{create_file, create_private_folder};
use super::rest::Rest;
use crate::{BlockId, PrivateFolder, Result, StorageError};

/// How long a local directory that has failed is the last to be tried.
const REST: Duration = Duration::from_secs(60);

/// Maps each block to `{local dir}/blockmgr-{uuid}/{xx}/{block name}`, as Spark does. If that local
/// directory has failed, the next takes the block.
///
/// Each `blockmgr` folder is a [`PrivateFolder`].
#[derive(Debug)]
pub struct DiskBlockManager {
    roots: Vec<(PrivateFolder, Arc<Rest>)>,
    sub_directories: usize,
    /// The root of each block that is not in the one that its name picks.
    displaced: Mutex<HashMap<BlockId, usize>>,
}

impl DiskBlockManager {
    /// Spark's default for `spark.diskStore.subDirectories`.
    pub const DEFAULT_SUB_DIRECTORIES: usize = 64;

    /// Checks that every local directory can be written, makes those that are missing, and removes
    /// the blocks that killed processes have left in them.
    pub fn new(local_dirs: Vec<PathBuf>, sub_directories: usize) -> Result<Self> {
        if local_dirs.is_empty() {
            return Err(StorageError::InvalidSettings("at least one local directory is needed"));
        }
        if sub_directories == 0 {
            return Err(StorageError::InvalidSettings(
                "the number of sub-directories must be positive",
            ));
        }
        let roots = (local_dirs.iter())
            .map(|dir| Ok((PrivateFolder::new(dir, "blockmgr")?, Arc::new(Rest::of(REST)))))
            .collect::<Result<_>>()?;
        Ok(Self { roots, sub_directories, displaced: Mutex::default() })
    }

    /// Where the block's file is, or would be.
    pub fn path(&self, id: &BlockId) -> PathBuf {
        let (home, file) = self.hashed(id);
        let root = self.displaced.lock().get(id).copied().unwrap_or(home);
        self.roots[root].0.path().join(file)
    }

    /// The block's new file, and the rest that its local directory takes if a write fails.
    pub(super) fn create_file(&self, id: &BlockId) -> io::Result<(File, Arc<Rest>)> {
        // An earlier file may be in another root, and its failure to go is no reason to stop.
        self.remove_file(id).ok();
        let (home, file) = self.hashed(id);
        let mut order = Vec::from_iter((home..self.roots.len()).chain(0..home));
        order.sort_by_cached_key(|&root| self.roots[root].1.is_on());
        let mut failure = ErrorKind::NotFound.into();
        for root in order {
            let (folder, rest) = &self.roots[root];
            let path = folder.path().join(&file);
            let make = || {
                path.parent().map_or(Ok(()), create_private_folder)?;
                create_file(&path)
            };
            match folder.make_inside(make) {
                Ok(file) => {
                    self.displaced.lock().extend((root != home).then(|| (id.clone(), root)));
                    return Ok((file, rest.clone()));
                }
                Err(error) => {
                    rest.begin();
                    failure = naming(&path)(error);
                }
            }
        }
        Err(failure)
    }

    pub(super) fn remove_file(&self, id: &BlockId) -> io::Result<()> {
        let path = self.path(id);
        self.displaced.lock().remove(id);
        fs::remove_file(&path).or_else(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(()),
            _ => Err(naming(&path)(error)),
        })
    }

    pub(super) fn stop(&self) {
        self.roots.iter().for_each(|(folder, _)| folder.remove());
    }

    /// The root that the block's name picks, and its file's path within any root.
    fn hashed(&self, id: &BlockId) -> (usize, PathBuf) {
        let name = id.to_string();
        let hash = non_negative_java_hash(&name);
        let sub_directory = hash / self.roots.len() % self.sub_directories;
        (hash % self.roots.len(), Path::new(&format!("{sub_directory:02x}")).join(name))
    }
}

pub(super) fn naming(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// The absolute value of Java's `String.hashCode`, with Spark's 0 for the one that has none.
fn non_negative_java_hash(name: &str) -> usize {
    let hash = name
        .encode_utf16()
        .fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) as usize
}
