//! One try at a task, and the rules for trying again.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use charcloth_storage_core::{BlockId, StorageError};
use parking_lot::Mutex;

use super::locals::InTask;
use crate::RddError;
use crate::cluster::{Effects, Inputs};
use crate::context::Engine;
use crate::lineage::Node;
use crate::sink::{Flow, Stop};
use crate::store::{Tally, Visit};

/// What a task's own closures may use, above the stage's steps.
const USER_STACK: usize = 2 << 20;

pub(crate) struct Attempt<'a> {
    pub engine: &'a Engine,
    /// False once storing a partition has gone wrong, so that a cache adds no error.
    pub may_store: bool,
    /// The cached partitions that become visible if this attempt succeeds.
    pub produced: RefCell<HashSet<BlockId>>,
    /// On an executor, where the driver says that the stage's inputs are.
    pub inputs: Option<&'a Inputs>,
    /// The cached partitions that the driver may make visible if this attempt succeeds.
    pub accounted: RefCell<HashSet<(u32, usize)>>,
    /// Its uses of cached partitions, which count if it succeeds.
    pub visits: RefCell<Vec<(Arc<Tally>, Visit)>>,
    cancelled: &'a AtomicBool,
    memo: &'a Memo,
    /// The bytes of stack that the steps under way may take.
    stack: Cell<usize>,
    fault: Cell<Option<Fault>>,
}

/// Why an attempt failed, where that changes what is tried next.
enum Fault {
    Damaged(BlockId),
    NotStored,
    Final,
}

/// What the attempts of a stage's tasks share.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub cancelled: &'a AtomicBool,
    pub memo: &'a Memo,
    pub inputs: Option<&'a Inputs>,
}

/// Values that a stage's tasks work out once between them, by the id of the RDD that needs each.
#[derive(Default)]
pub(crate) struct Memo(Mutex<HashMap<u32, Arc<Slot>>>);

type Slot = Mutex<Option<Arc<dyn Any + Send + Sync>>>;

impl Attempt<'_> {
    #[inline]
    pub fn proceed(&self) -> Flow {
        if self.cancelled.load(Relaxed) { Err(Stop::Cancelled) } else { Ok(()) }
    }

    /// Runs steps that may take `more` bytes of stack. Their records come back up through the
    /// steps under way, on top of their own frames, so there must be room for those again.
    pub fn with_stack<R>(&self, more: usize, work: impl FnOnce() -> R) -> R {
        let outer = self.stack.replace(self.stack.get() + more);
        let needed = outer + more + USER_STACK;
        let result = stacker::maybe_grow(needed, 2 * needed, work);
        self.stack.set(outer);
        result
    }

    pub fn once_per_stage<V: Send + Sync + 'static>(
        &self,
        rdd: u32,
        make: impl FnOnce() -> Flow<V>,
    ) -> Flow<Arc<V>> {
        let slot = self.memo.0.lock().entry(rdd).or_default().clone();
        let mut slot = slot.lock();
        if let Some(value) = slot.clone().and_then(|value| value.downcast().ok()) {
            return Ok(value);
        }
        let value = Arc::new(make()?);
        *slot = Some(value.clone());
        Ok(value)
    }

    /// Ends the attempt because of the cache, which does not count as a failure of the task.
    pub fn blame_cache(&self, block: &BlockId, error: RddError) -> Stop {
        let fault = match &error {
            RddError::Storage(StorageError::Stopped) => return error.into(),
            RddError::Storage(error) if error.is_block_lost() => Fault::Damaged(block.clone()),
            _ => Fault::NotStored,
        };
        self.fault.set(Some(fault));
        error.into()
    }

    /// Ends the task with the error of a job that has had its own retries.
    pub fn give_up(&self, error: RddError) -> Stop {
        self.fault.set(Some(Fault::Final));
        error.into()
    }

    /// Runs `work`, and keeps its accumulator updates and cached partitions only if it succeeds.
    fn run<R>(
        &self,
        stack: usize,
        began: Instant,
        work: impl FnOnce() -> Flow<R>,
    ) -> Flow<(R, Effects)> {
        self.proceed()?;
        let outcome = catch_panic(|| {
            let task = InTask::enter();
            let result = self.with_stack(stack, work)?;
            let partitions = self.accounted.take().into_iter().collect();
            let (updates, visits) = (task.succeed()?, self.count_visits());
            Ok((result, Effects { updates, partitions, visits, duration: began.elapsed() }))
        });
        self.engine.visibility.settle(self, outcome.is_ok());
        outcome
    }

    /// Gives those that it is for a driver to count.
    fn count_visits(&self) -> Vec<Visit> {
        let (visits, blocks) = (self.visits.take().into_iter(), &self.engine.blocks);
        if self.inputs.is_some() {
            return visits.map(|(_, visit)| visit).collect();
        }
        visits.for_each(|(tally, visit)| tally.count(visit, blocks.id(), &**blocks.master()));
        Vec::new()
    }
}

impl Surroundings<'_> {
    pub fn run_with_retries<R>(
        self,
        node: &Node,
        partition: usize,
        work: &dyn Fn(&Attempt, usize) -> Flow<R>,
    ) -> Flow<(R, Effects)> {
        let (engine, Self { cancelled, memo, inputs }) = (node.engine(), self);
        let (mut attempts, mut may_store, mut damaged) = (0, true, HashSet::new());
        let began = Instant::now();
        loop {
            let (produced, accounted, visits, stack, fault) = Default::default();
            let attempt = Attempt {
                engine,
                may_store,
                produced,
                inputs,
                accounted,
                visits,
                cancelled,
                memo,
                stack,
                fault,
            };
            let cause = match attempt.run(node.stack, began, || work(&attempt, partition)) {
                Err(Stop::Failed(cause)) if !cause.is_loss() => cause,
                outcome => return outcome,
            };
            match attempt.fault.take() {
                Some(Fault::Final) => return Err(Stop::Failed(cause)),
                Some(Fault::Damaged(block)) if damaged.insert(block.clone()) => {
                    tracing::warn!("{cause}; it will be computed again");
                }
                Some(_) if may_store => {
                    tracing::warn!("{cause}; partition {partition} of {node} is computed uncached");
                    may_store = false;
                }
                _ => {
                    attempts += 1;
                    if attempts >= engine.settings.max_task_failures.get() {
                        let rdd = node.to_string();
                        return Err(RddError::Task { rdd, partition, attempts, cause }.into());
                    }
                    tracing::warn!("partition {partition} of {node} will be tried again: {cause}");
                }
            }
        }
    }
}

pub(crate) fn catch_panic<R>(work: impl FnOnce() -> Flow<R>) -> Flow<R> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    outcome.unwrap_or_else(|panic| Err(RddError::Panic(message(&*panic)).into()))
}

fn message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("with a value that is not text").to_owned()
}
