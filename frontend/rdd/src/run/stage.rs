//! Handing a stage's tasks to the runner, and gathering what they report.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use charcloth_journal::{Recorder, TaskRecord};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::attempt::{Memo, Surroundings};
use super::{Attempt, Stage, StageKind, Task};
use crate::context::Engine;
use crate::lineage::Parent;
use crate::sink::{Flow, Stop};
use crate::{RddError, Result};

pub(super) type Work<R> = Arc<dyn Fn(&Attempt, usize) -> Flow<R> + Send + Sync>;

/// Fills in the result of each partition that has none. It returns only when every task has ended,
/// so a job that fails leaves nothing running.
pub(super) async fn run_stage<R: Send + 'static>(
    rdd: &Parent,
    kind: StageKind,
    results: &mut [(usize, Option<R>)],
    work: &Work<R>,
    job: &Recorder,
) -> Result<()> {
    let engine = rdd.node().engine();
    let cancellation = Cancellation::new(engine);
    let memo = Arc::new(Memo::default());
    let (reports, mut inbox) = mpsc::unbounded_channel();
    let missing = results.iter().enumerate().filter(|(_, (_, result))| result.is_none());
    let tasks = missing.map(|(slot, &(partition, _))| {
        let (rdd, work, memo) = (rdd.clone(), work.clone(), memo.clone());
        let run = move |cancelled: &AtomicBool| {
            let around = Surroundings { cancelled, memo: &memo, inputs: None };
            let outcome = around.run_with_retries(rdd.node(), partition, &*work);
            if matches!(&outcome, Err(Stop::Failed(error)) if !error.is_loss()) {
                cancelled.store(true, Relaxed);
            }
            outcome.map(|(result, effects)| (result, effects.duration))
        };
        let reports = reports.clone();
        cancellation.task(partition, run, move |outcome| drop(reports.send((slot, outcome))))
    });
    let tasks: Vec<_> = tasks.collect();
    drop(reports);

    let mut unreported = tasks.len();
    let shuffle = if let StageKind::ShuffleMap(shuffle) = kind { Some(shuffle) } else { None };
    job.begin_stage(shuffle, tasks.len());
    engine.runner.run(Stage { rdd: rdd.node().id, kind, tasks });
    let mut failure = None;
    while unreported > 0 {
        let Some((slot, outcome)) = inbox.recv().await else {
            break;
        };
        unreported -= 1;
        let partition = results[slot].0;
        match outcome {
            Ok((result, duration)) => {
                let success = Some((engine.blocks.id().clone(), duration));
                job.end_task(TaskRecord { partition, success });
                results[slot].1 = Some(result);
            }
            Err(Stop::Failed(error)) => {
                job.end_task(TaskRecord { partition, success: None });
                if failure.as_ref().is_none_or(RddError::is_loss) {
                    failure = Some(*error);
                }
            }
            Err(_) => {}
        }
    }
    let is_complete = results.iter().all(|(_, result)| result.is_some());
    if is_complete { Ok(()) } else { Err(failure.unwrap_or(RddError::Abandoned)) }
}

/// Stops a stage's tasks when its future is dropped.
pub(crate) struct Cancellation<'a> {
    flag: Arc<AtomicBool>,
    tasks: &'a CancelledTasks,
}

impl<'a> Cancellation<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { flag: Arc::default(), tasks: &engine.cancelled }
    }

    /// A task that gives `run` the flag, and reports its outcome once it holds nothing else.
    pub fn task<O>(
        &self,
        partition: usize,
        run: impl Fn(&AtomicBool) -> O + Send + 'static,
        report: impl FnOnce(O) + Send + 'static,
    ) -> Task {
        let cancelled = self.flag.clone();
        let work = move || {
            let outcome = run(&cancelled);
            // The job's owner must hold the last handles, so that files go before it exits.
            IS_ENDING_TASK.set(true);
            drop(run);
            IS_ENDING_TASK.set(false);
            drop(cancelled);
            report(outcome);
        };
        Task { partition, work: Box::new(work) }
    }
}

impl Drop for Cancellation<'_> {
    fn drop(&mut self) {
        if Arc::strong_count(&self.flag) > 1 {
            self.flag.store(true, Relaxed);
            let mut flags = self.tasks.0.lock();
            flags.retain(|flag| flag.strong_count() > 0);
            flags.push(Arc::downgrade(&self.flag));
        }
    }
}

/// The flags of cancelled stages, each of which lives as long as one of its tasks.
#[derive(Default)]
pub(crate) struct CancelledTasks(Mutex<Vec<Weak<AtomicBool>>>);

thread_local! {
    /// A task's closures may hold the last context, whose drop must not wait for that task.
    static IS_ENDING_TASK: Cell<bool> = const { Cell::new(false) };
}

impl CancelledTasks {
    pub fn wait(&self) {
        if IS_ENDING_TASK.get() {
            return;
        }
        let deadline = Instant::now() + Duration::from_secs(5);
        while self.0.lock().iter().any(|flag| flag.strong_count() > 0) && Instant::now() < deadline
        {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
