//! References, and the clean-ups that wait for them to go.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::Cleaned;
use crate::cleanup::Cleanup;
use crate::worker::{Queue, Request};

/// Holds off a clean-up until its last clone is dropped. It does not keep the cleaner alive.
#[derive(Clone)]
#[must_use = "the clean-up is queued as soon as this is dropped"]
pub struct Reference {
    what: Cleaned,
    _ticket: Option<Arc<Ticket>>,
}

impl Reference {
    pub(crate) fn untracked(what: Cleaned) -> Self {
        Self { what, _ticket: None }
    }
}

impl fmt::Debug for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reference").field(&self.what).finish()
    }
}

struct Ticket {
    number: u64,
    tracker: Weak<Tracker>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(tracker) = self.tracker.upgrade() {
            tracker.release(self.number);
        }
    }
}

/// The clean-ups of things that are still referred to.
///
/// They are here and not in the references, so that a handle which outlives the cleaner keeps
/// nothing of theirs alive, and a chain of them is never dropped by recursion.
pub(crate) struct Tracker {
    next_number: AtomicU64,
    /// A tree, because a hash table would keep its largest size.
    waiting: Mutex<BTreeMap<u64, Cleanup>>,
    pub queue: Queue,
}

impl Tracker {
    pub fn new(queue: Queue) -> Arc<Self> {
        Arc::new(Self { next_number: AtomicU64::new(0), waiting: Mutex::default(), queue })
    }

    pub fn track(self: &Arc<Self>, cleanup: Cleanup) -> Reference {
        let (what, number) = (cleanup.what, self.next_number.fetch_add(1, Relaxed));
        self.waiting.lock().insert(number, cleanup);
        let ticket = Ticket { number, tracker: Arc::downgrade(self) };
        Reference { what, _ticket: Some(Arc::new(ticket)) }
    }

    pub fn count(&self) -> usize {
        self.waiting.lock().len()
    }

    fn release(&self, number: u64) {
        let cleanup = self.waiting.lock().remove(&number);
        if let Some(cleanup) = cleanup {
            self.queue.push(Request::Clean(cleanup));
        }
    }
}
