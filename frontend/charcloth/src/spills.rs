//! Where queries spill: a private folder in each local directory.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use datafusion::error::Result;
use datafusion::execution::disk_manager::{DiskManager, DiskManagerMode};
use datafusion::execution::spill_file::{SpillFile, TempFileFactory};
use parking_lot::Mutex;

use crate::storage::PrivateFolder;

/// The folders last as long as the session's disk manager, which a frame may keep after its context.
pub(crate) struct Spills {
    /// DataFusion's own files, in the folders that could be used when one last failed.
    files: Mutex<Arc<DiskManager>>,
    folders: Vec<PrivateFolder>,
    /// The session's disk manager, which has the limit that the user has set.
    owner: OnceLock<Weak<DiskManager>>,
}

impl Spills {
    /// The folders, and a disk manager that spills to them.
    pub fn start(local_dirs: &[PathBuf]) -> crate::Result<(Arc<Self>, Arc<DiskManager>)> {
        let folders = local_dirs.iter().map(|dir| PrivateFolder::new(dir, "datafusion"));
        let folders: Vec<_> = folders.collect::<Result<_, _>>()?;
        let files = Mutex::new(files_in(&folders)?);
        let spills = Arc::new(Self { files, folders, owner: OnceLock::new() });
        let owner = DiskManager::builder().with_temp_file_factory(spills.clone());
        let owner = Arc::new(owner.build()?);
        spills.owner.get_or_init(|| Arc::downgrade(&owner));
        Ok((spills, owner))
    }

    pub fn remove(&self) {
        self.folders.iter().for_each(PrivateFolder::remove);
    }

    fn create(&self, files: &Arc<DiskManager>, purpose: &str) -> Result<Arc<dyn SpillFile>> {
        if let Some(owner) = self.owner.get().and_then(Weak::upgrade) {
            files.set_max_temp_directory_size(owner.max_temp_directory_size())?;
        }
        files.create_tmp_file(purpose)
    }
}

impl TempFileFactory for Spills {
    fn create_temp_file(&self, purpose: &str) -> Result<Arc<dyn SpillFile>> {
        let mut files = self.files.lock();
        self.create(&files, purpose).or_else(|_| {
            *files = files_in(&self.folders)?;
            self.create(&files, purpose)
        })
    }
}

type CopyLimit = fn(&DiskManager, &DiskManager) -> Result<()>;

/// Copies the limit that `key` names from one disk manager to another. DataFusion's own `SET` of it
/// would replace the session's with one that spills to the system's temporary folder.
pub(crate) fn limit_named(key: &str) -> Option<CopyLimit> {
    match key.strip_prefix("datafusion.runtime.")? {
        "max_temp_directory_size" => {
            Some(|from, to| to.set_max_temp_directory_size(from.max_temp_directory_size()))
        }
        "max_spill_merge_fan_in" => Some(|from, to| {
            to.set_max_spill_merge_fan_in(from.max_spill_merge_fan_in());
            Ok(())
        }),
        _ => None,
    }
}

/// Passes over the folders that cannot be made, unless that is all of them.
fn files_in(folders: &[PrivateFolder]) -> Result<Arc<DiskManager>> {
    let make = |folder: &PrivateFolder| folder.make_inside(|| Ok(folder.path().to_owned()));
    let mut made: Vec<_> = folders.iter().map(make).collect();
    if made.iter().any(Result::is_ok) {
        made.retain(Result::is_ok);
    }
    let mode = DiskManagerMode::Directories(made.into_iter().collect::<Result<_, _>>()?);
    Ok(Arc::new(DiskManager::builder().with_mode(mode).build()?))
}
