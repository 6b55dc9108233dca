//! A context's latest jobs.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use tracing::Level;

use crate::recorder::Progress;
use crate::{JobKind, JobRecord, Recorder, State};

const MOST_JOBS: usize = 200;

/// The latest jobs of one context. Until [`keep_jobs`](Self::keep_jobs) it keeps none, and a job
/// costs it nothing unless `tracing` wants debug events.
#[derive(Debug, Default)]
pub struct Journal {
    keeps_jobs: AtomicBool,
    next_id: AtomicU64,
    /// Oldest first.
    jobs: Mutex<VecDeque<Arc<Mutex<Progress>>>>,
    counts: Arc<Mutex<JobCounts>>,
}

/// How many jobs are in each state, those that are no longer kept included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JobCounts([u64; 4]);

impl JobCounts {
    /// The jobs in this state.
    pub fn of(&self, state: State) -> u64 {
        self.0[state as usize]
    }

    pub(crate) fn end(&mut self, state: State) {
        self.0[State::Running as usize] -= 1;
        self.0[state as usize] += 1;
    }
}

impl Journal {
    /// Keeps the latest jobs from now on.
    pub fn keep_jobs(&self) {
        self.keeps_jobs.store(true, Relaxed);
    }

    /// Whether anyone would hear of a job.
    pub fn is_listening(&self) -> bool {
        self.keeps_jobs.load(Relaxed) || tracing::enabled!(Level::DEBUG)
    }

    /// Notes the start of a job. `title` is called only if anyone is listening.
    pub fn begin(
        &self,
        kind: JobKind,
        location: Option<&'static Location<'static>>,
        title: impl FnOnce() -> Cow<'static, str>,
    ) -> Recorder {
        if !self.is_listening() {
            return Recorder::default();
        }
        let progress = Progress::begin(self.next_id.fetch_add(1, Relaxed), kind, location, title());
        let progress = Arc::new(Mutex::new(progress));
        self.counts.lock().0[State::Running as usize] += 1;
        if self.keeps_jobs.load(Relaxed) {
            let mut jobs = self.jobs.lock();
            if jobs.len() == MOST_JOBS {
                // Many short jobs must not push a long one out of sight.
                let ended = jobs.iter().position(|job| !job.lock().is_running());
                jobs.remove(ended.unwrap_or_default());
            }
            jobs.push_back(progress.clone());
        }
        Recorder::new(progress, self.counts.clone())
    }

    /// The jobs that are kept, newest first.
    pub fn jobs(&self) -> Vec<JobRecord> {
        let jobs = self.jobs.lock().clone();
        jobs.iter().rev().map(|job| job.lock().now()).collect()
    }

    /// How many jobs there have been.
    pub fn counts(&self) -> JobCounts {
        *self.counts.lock()
    }
}
