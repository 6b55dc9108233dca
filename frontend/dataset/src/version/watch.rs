//! Tells that nothing has happened in a local folder, without looking at its files.
//!
//! Linux queues an inotify event within the call that makes a change. So a change that has ended is
//! in the queue, and a query has only to read that. What inotify leaves out is met like this:
//!
//! | Change | Answer |
//! |---|---|
//! | A write through a hard link elsewhere | Each file is watched, and not only its folder |
//! | A write through a memory map | Opening a file, and closing it after a write, count as changes |
//! | A parent that is renamed, or a link to the folder that is turned | The path is followed each time |
//! | Anything on the way from a link in the folder to its target | Such a folder is not watched |
//! | A write from another machine, or beneath an overlay | Only known local file systems are watched |
//! | A mount | Any mount counts as a change |

mod queue;

use std::fs::{self, Metadata};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::inotify::WatchFlags;
use rustix::fs::{Mode, OFlags, fstatfs, open};

use self::queue::{Queue, Subscription};

/// The magic numbers of ext2 to ext4, XFS, Btrfs, F2FS and tmpfs.
const LOCAL_FILE_SYSTEMS: [u32; 5] = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010, 0x0102_1994];

const FOLDER_EVENTS: WatchFlags =
    WatchFlags::ATTRIB.union(WatchFlags::CREATE).union(WatchFlags::DELETE).union(WatchFlags::MOVE);
const FILE_EVENTS: WatchFlags = WatchFlags::ATTRIB
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::OPEN)
    .union(WatchFlags::CLOSE_WRITE);

/// A user may have only so many queues, so all watches share one, which is opened for the first.
#[derive(Default)]
pub(crate) struct FolderWatches(Mutex<Option<Arc<Queue>>>);

/// A folder and everything beneath it, watched until this is dropped.
pub(super) struct Watch {
    folder: Identity,
    events: Subscription,
}

#[derive(PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
}

/// Keeps a path leading to the watched folder, however names change meanwhile.
pub(super) struct OpenFolder(OwnedFd);

impl FolderWatches {
    pub(super) fn begin(&self, folder: &Path) -> io::Result<(Watch, OpenFolder)> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = OpenFolder(open(folder, flags, Mode::empty())?);
        if !LOCAL_FILE_SYSTEMS.contains(&(fstatfs(&folder.0)?.f_type as u32)) {
            return Err(io::Error::other("its file system may not report every change"));
        }
        let path = folder.path();
        let events = Subscription::new(self.queue()?);
        let mut watch = Watch { folder: Identity::of(&fs::metadata(&path)?), events };
        watch.cover(&path)?;
        Ok((watch, folder))
    }

    fn queue(&self) -> io::Result<Arc<Queue>> {
        let mut slot = self.0.lock();
        let queue = slot.take().map_or_else(|| Queue::open().map(Arc::new), Ok)?;
        Ok(Arc::clone(slot.insert(queue)))
    }
}

impl Watch {
    /// Whether `path` leads to the folder still, and nothing has happened there.
    pub fn is_quiet(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|found| Identity::of(&found) == self.folder)
            && self.events.is_quiet()
    }

    /// A folder is watched before it is read, so that whatever the reading misses is an event.
    fn cover(&mut self, folder: &Path) -> io::Result<()> {
        self.events.add(folder, FOLDER_EVENTS)?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let found = entry.metadata()?;
            if found.is_symlink() || found.dev() != self.folder.device {
                return Err(io::Error::other("it holds a symbolic link or another file system"));
            } else if found.is_dir() {
                self.cover(&entry.path())?;
            } else {
                self.events.add(&entry.path(), FILE_EVENTS)?;
            }
        }
        Ok(())
    }
}

impl Identity {
    fn of(file: &Metadata) -> Self {
        Self { device: file.dev(), inode: file.ino() }
    }
}

impl OpenFolder {
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}
