//! The cleaner, as its users see it.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use crate::cleanup::Cleanup;
use crate::reference::Tracker;
use crate::sweepers::Sweepers;
use crate::thread::Thread;
use crate::worker::{Request, Worker};
use crate::{Cleaned, CleanerError, CleanerListener, CleanerSettings, Reference};

/// A drop waits, so that a program about to exit leaves nothing behind; and not for ever, because a
/// clean-up may need a lock or a runtime that the dropping thread is holding.
const PATIENCE_AT_DROP: Duration = Duration::from_secs(1);

/// Cleans up, on a thread of its own, after things that nothing refers to any more.
///
/// Dropping it finishes what is queued and ends the thread. The drop waits up to a second for
/// that, and the rest goes on in the background. What is still referred to is never cleaned.
pub struct ContextCleaner {
    settings: CleanerSettings,
    tracker: Arc<Tracker>,
    sweepers: Arc<Sweepers>,
    thread: Thread,
}

impl ContextCleaner {
    /// Starts the cleaner's thread. The caller needs no async runtime.
    pub fn start(
        settings: CleanerSettings,
        listeners: Vec<Arc<dyn CleanerListener>>,
    ) -> Result<Arc<Self>, CleanerError> {
        if settings.periodic_interval.is_zero() {
            return Err(CleanerError::ZeroInterval);
        }
        let (worker, queue) = Worker::new(listeners.into());
        let (tracker, sweepers) = (Tracker::new(queue), Arc::new(Sweepers::default()));
        let sweeping = Arc::clone(&sweepers).run_every(settings.periodic_interval);
        // The last clean-ups may release others after the cleaner itself has gone.
        let tracker_until_the_end = Arc::clone(&tracker);
        let thread = Thread::spawn(async move {
            tokio::spawn(sweeping);
            worker.run().await;
            drop(tracker_until_the_end);
        })?;
        Ok(Arc::new(Self { settings, tracker, sweepers, thread }))
    }

    /// The settings that it was started with.
    pub fn settings(&self) -> CleanerSettings {
        self.settings
    }

    /// Queues `cleanup` as soon as the last clone of the returned reference is dropped.
    ///
    /// Clean-ups run in that order on the cleaner's Tokio runtime, and each but a shuffle's ends
    /// before the next begins. One that fails or panics is logged, and no listener hears of it.
    /// With reference tracking off, `cleanup` is dropped here without being run.
    pub fn register(
        &self,
        what: Cleaned,
        cleanup: impl Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send + 'static,
    ) -> Reference {
        if !self.settings.reference_tracking {
            return Reference::untracked(what);
        }
        self.tracker.track(Cleanup { what, work: Box::pin(cleanup) })
    }

    /// How many of the registered things are still referred to.
    pub fn tracked(&self) -> usize {
        self.tracker.count()
    }

    /// Resolves when the cleaner next has nothing to do: all that was queued, and all that this
    /// queued in turn, is cleaned and the listeners have heard. A clean-up must not await it.
    pub async fn idle(&self) {
        let (waiter, is_idle) = oneshot::channel();
        self.tracker.queue.push(Request::TellWhenIdle(waiter));
        is_idle.await.ok();
    }

    /// Has every sweep call `sweep`, for as long as `owner` lives. It is held weakly.
    ///
    /// This is for things whose end no drop announces, so it runs with reference tracking off too.
    pub fn on_sweep<T: Send + Sync + 'static>(&self, owner: &Arc<T>, sweep: fn(&T)) {
        self.sweepers.add(owner, sweep);
    }

    /// Sweeps now, on the caller's thread. [`idle`](Self::idle) waits for what that releases.
    pub fn sweep(&self) {
        self.sweepers.run();
    }
}

impl Drop for ContextCleaner {
    fn drop(&mut self) {
        self.tracker.queue.push(Request::StopWhenIdle);
        self.thread.wait(PATIENCE_AT_DROP);
    }
}

impl fmt::Debug for ContextCleaner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContextCleaner")
            .field("settings", &self.settings)
            .field("tracked", &self.tracked())
            .finish_non_exhaustive()
    }
}
