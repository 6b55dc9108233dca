//! One inotify queue, shared by subscriptions whose files may overlap.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;

/// The user's limit on watches is this many times ours, since other programs need theirs.
const SHARES: usize = 8;
/// Each removal is an event, and too many at once would overflow the queue.
const REMOVED_AT_ONCE: usize = 1024;

pub(super) struct Queue {
    inotify: OwnedFd,
    /// Polls as urgent once after each mount or unmount.
    mounts: File,
    most_watches: usize,
    /// Held while events are read, so that none is out of the queue and yet unknown to a query.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Of each watch descriptor. A file has one, however often and by whatever name it is added.
    subscribers: HashMap<i32, Vec<u64>>,
    /// The subscriptions that have had no event.
    quiet: HashSet<u64>,
    last_id: u64,
}

/// An interest in some files, whose watches go with the last subscription to them.
pub(super) struct Subscription {
    queue: Arc<Queue>,
    id: u64,
    watches: Vec<i32>,
}

impl Queue {
    pub fn open() -> io::Result<Self> {
        let limit = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")?;
        Ok(Self {
            most_watches: limit.trim().parse::<usize>().map_err(io::Error::other)? / SHARES,
            mounts: File::open("/proc/self/mounts")?,
            inotify: inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?,
            state: Mutex::default(),
        })
    }

    /// Takes in all that has happened. What cannot be traced to a file counts for every one.
    fn catch_up(&self, state: &mut State) {
        let mounts = PollFd::new(self.mounts.as_fd(), PollFlags::POLLPRI);
        if poll(&mut [mounts], PollTimeout::ZERO) != Ok(0) {
            state.quiet.clear();
        }
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = Reader::new(&self.inotify, &mut buffer);
        loop {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    state.quiet.clear();
                }
                Ok(event) => {
                    for id in state.subscribers.get(&event.wd()).into_iter().flatten() {
                        state.quiet.remove(id);
                    }
                }
                Err(Errno::WOULDBLOCK) => return,
                Err(_) => return state.quiet.clear(),
            }
        }
    }
}

impl Subscription {
    pub fn new(queue: Arc<Queue>) -> Self {
        let mut state = queue.state.lock();
        queue.catch_up(&mut state);
        state.last_id += 1;
        let id = state.last_id;
        state.quiet.insert(id);
        drop(state);
        Self { queue, id, watches: Vec::new() }
    }

    pub fn add(&mut self, path: &Path, events: WatchFlags) -> io::Result<()> {
        let mut state = self.queue.state.lock();
        let watch = inotify::add_watch(&self.queue.inotify, path, events | WatchFlags::MASK_ADD)?;
        state.subscribers.entry(watch).or_default().push(self.id);
        self.watches.push(watch);
        if state.subscribers.len() > self.queue.most_watches {
            return Err(io::Error::other("it would take too much of fs.inotify.max_user_watches"));
        }
        Ok(())
    }

    /// Whether none of its files has had an event since it was added.
    pub fn is_quiet(&self) -> bool {
        let mut state = self.queue.state.lock();
        self.queue.catch_up(&mut state);
        state.quiet.contains(&self.id)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.queue.state.lock().quiet.remove(&self.id);
        for watches in self.watches.chunks(REMOVED_AT_ONCE) {
            let mut state = self.queue.state.lock();
            for watch in watches {
                let Some(subscribers) = state.subscribers.get_mut(watch) else { continue };
                subscribers.retain(|&id| id != self.id);
                if subscribers.is_empty() {
                    state.subscribers.remove(watch);
                    // It fails if the file has been deleted, and its watch with it.
                    let _ = inotify::remove_watch(&self.queue.inotify, *watch);
                }
            }
            self.queue.catch_up(&mut state);
        }
    }
}
