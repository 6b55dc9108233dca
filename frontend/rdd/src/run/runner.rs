//! The plug-in that gives tasks their threads.

use std::num::NonZero;
use std::sync::{Arc, mpsc};
use std::{fmt, thread};

use parking_lot::Mutex;

use crate::{RddError, Result};

/// Decides where and when tasks run. The default is [`ThreadRunner`].
pub trait StageRunner: Send + Sync {
    /// Sees that each task is run, in any order. It is called from async code, so it must not wait.
    fn run(&self, stage: Stage);
}

/// Those tasks of a stage whose results are missing.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stage {
    /// The RDD whose partitions the tasks compute.
    pub rdd: u32,
    /// What they do with them.
    pub kind: StageKind,
    /// One for each partition.
    pub tasks: Vec<Task>,
}

/// What a stage's tasks do with their records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StageKind {
    /// They write the output of this shuffle.
    ShuffleMap(u32),
    /// They return an action's result.
    Result,
    /// They wait for a stream's reader, which may itself wait for other jobs. So they must not
    /// take a thread that other tasks need.
    Streamed,
}

/// The work on one partition. Dropping it fails its job.
pub struct Task {
    pub(super) partition: usize,
    pub(super) work: Box<dyn FnOnce() + Send>,
}

impl Task {
    /// The partition that it computes.
    pub fn partition(&self) -> usize {
        self.partition
    }

    /// Does the work on this thread, retries included, and reports to the job. It blocks, so the
    /// thread must not be one of an async runtime's workers. It never panics.
    pub fn run(self) {
        (self.work)();
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Task").field(&self.partition).finish()
    }
}

/// Runs tasks in the order that they come, on threads of its own, which end when it is dropped.
#[derive(Debug)]
pub struct ThreadRunner {
    queue: mpsc::Sender<Task>,
}

impl ThreadRunner {
    /// Starts the threads.
    pub fn new(threads: NonZero<usize>) -> Result<Self> {
        let (queue, tasks) = mpsc::channel::<Task>();
        let tasks = Arc::new(Mutex::new(tasks));
        for _ in 0..threads.get() {
            let tasks = tasks.clone();
            let next = move || tasks.lock().recv().ok();
            spawn(|| std::iter::from_fn(next).for_each(Task::run))?;
        }
        Ok(Self { queue })
    }
}

impl StageRunner for ThreadRunner {
    fn run(&self, stage: Stage) {
        for task in stage.tasks {
            // A task that finds no thread is dropped, which its job reports.
            if stage.kind != StageKind::Streamed {
                let _ = self.queue.send(task);
            } else if let Err(error) = spawn(|| task.run()) {
                tracing::warn!("{error}");
            }
        }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let builder = thread::Builder::new().name("charcloth-task".into()).stack_size(8 << 20);
    builder.spawn(work).map(drop).map_err(RddError::Thread)
}
