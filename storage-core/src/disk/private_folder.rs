//! A folder that only its user can read, and that does not outlast its process for long.
//!
//! Its owner holds a lock on a file inside it, which the system releases however the process ends.
//! The file gets its name only once it is locked. So a folder whose file can be locked is abandoned,
//! and one without the file, such as Spark's own, is not ours.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use parking_lot::Mutex;
use uuid::Uuid;

use crate::{Result, StorageError};

const LOCK_FILE: &str = "charcloth.lock";

/// The folder `{local dir}/{prefix}-{uuid}`. It is made on first need, and removed on drop.
#[derive(Debug)]
pub struct PrivateFolder {
    path: PathBuf,
    user: u32,
    state: Mutex<State>,
}

#[derive(Debug)]
enum State {
    Unmade,
    Made { _lock: File },
    Removed,
}

impl PrivateFolder {
    /// Proves that the folder can be made, and removes those of the same prefix that this user's
    /// dead processes have left beside it.
    pub fn new(local_dir: &Path, prefix: &str) -> Result<Self> {
        let choose = || {
            let path = path::absolute(local_dir)?.join(format!("{prefix}-{}", Uuid::new_v4()));
            fs::create_dir_all(&path)?;
            let user = owner(&path.metadata()?);
            fs::remove_dir(&path)?;
            Ok(Self { path, user, state: Mutex::new(State::Unmade) })
        };
        let folder =
            choose().map_err(|cause| StorageError::LocalDirectory(local_dir.into(), cause))?;
        for entry in fs::read_dir(local_dir).into_iter().flatten().flatten() {
            if has_prefix_and_uuid(&entry.file_name().to_string_lossy(), prefix)
                && let Some(_lock) = folder.lock_if_abandoned(&entry.path())
            {
                remove_folder(&entry.path());
            }
        }
        Ok(folder)
    }

    /// Where the folder is, or would be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the folder, again if it has vanished, and lets `make` put something in it. Nothing
    /// appears after [`remove`](Self::remove).
    pub fn make_inside<T>(&self, make: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let mut state = self.state.lock();
        match *state {
            State::Removed => return Err(io::Error::other(StorageError::Stopped)),
            State::Made { .. } if self.is_marked(&self.path) => {}
            _ => *state = State::Made { _lock: self.make_and_lock()? },
        }
        make()
    }

    /// Removes the folder and all in it, for good.
    pub fn remove(&self) {
        let mut state = self.state.lock();
        if self.is_users(&self.path) {
            remove_folder(&self.path);
        }
        *state = State::Removed;
    }

    fn make_and_lock(&self) -> io::Result<File> {
        create_private_folder(&self.path)?;
        if !self.is_users(&self.path) {
            return Err(io::Error::other("the folder has been replaced by someone else's"));
        }
        let unnamed = self.path.join(format!("{LOCK_FILE}.new"));
        let file = create_file(&unnamed)?;
        // On a file system without locks the folder stays unmarked, and no other process removes it.
        if file.try_lock().is_ok() {
            fs::rename(unnamed, self.path.join(LOCK_FILE))?;
        }
        Ok(file)
    }

    fn lock_if_abandoned(&self, folder: &Path) -> Option<File> {
        let open = || File::options().write(true).open(folder.join(LOCK_FILE)).ok();
        self.is_marked(folder).then(open)?.filter(|file| file.try_lock().is_ok())
    }

    fn is_marked(&self, folder: &Path) -> bool {
        self.is_users(folder) && folder.join(LOCK_FILE).is_file()
    }

    /// A link is not followed.
    fn is_users(&self, folder: &Path) -> bool {
        folder.symlink_metadata().is_ok_and(|found| found.is_dir() && owner(&found) == self.user)
    }
}

impl Drop for PrivateFolder {
    fn drop(&mut self) {
        self.remove();
    }
}

fn has_prefix_and_uuid(name: &str, prefix: &str) -> bool {
    let uuid = name.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('-'));
    uuid.is_some_and(|uuid| Uuid::try_parse(uuid).is_ok())
}

fn remove_folder(path: &Path) {
    if let Err(error) = fs::remove_dir_all(path)
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!("cannot remove {}: {error}", path.display());
    }
}

/// Makes a folder and its missing parents, which on Unix are 0700. One that exists is left as it is.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

pub(super) fn create_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}

#[cfg(unix)]
fn owner(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::uid(metadata)
}

/// Access lists keep other users' folders out of reach.
#[cfg(not(unix))]
fn owner(_: &Metadata) -> u32 {
    0
}
