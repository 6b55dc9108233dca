//! One try at a task, and the rules for trying again.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use charcloth_storage_core::{BlockId, StorageError};
use parking_lot::Mutex;

use super::locals::InTask;
use crate::RddError;
use crate::context::Engine;
use crate::lineage::Node;
use crate::sink::{Flow, Stop};

/// What a task's own closures may use, above the stage's steps.
const USER_STACK: usize = 2 << 20;

pub(crate) struct Attempt<'a> {
    pub engine: &'a Engine,
    /// False once storing a partition has gone wrong, so that a cache adds no error.
    pub may_store: bool,
    /// The cached partitions that become visible if this attempt succeeds.
    pub produced: RefCell<HashSet<BlockId>>,
    cancelled: &'a AtomicBool,
    memo: &'a Memo,
    /// The bytes of stack that the steps under way may take.
    stack: Cell<usize>,
    cache_fault: Cell<Option<CacheFault>>,
}

enum CacheFault {
    Damaged(BlockId),
    NotStored,
}

/// Values that a stage's tasks work out once between them, by the id of the RDD that needs each.
#[derive(Default)]
pub(super) struct Memo(Mutex<HashMap<u32, Arc<Slot>>>);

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
            RddError::Storage(error) if error.is_block_lost() => CacheFault::Damaged(block.clone()),
            _ => CacheFault::NotStored,
        };
        self.cache_fault.set(Some(fault));
        error.into()
    }
}

pub(super) fn run_with_retries<R>(
    node: &Node,
    cancelled: &AtomicBool,
    memo: &Memo,
    partition: usize,
    work: &dyn Fn(&Attempt, usize) -> Flow<R>,
) -> Flow<R> {
    let engine = node.engine();
    let (mut attempts, mut may_store, mut damaged) = (0, true, HashSet::new());
    loop {
        let (produced, stack, cache_fault) = Default::default();
        let attempt = Attempt { engine, may_store, produced, cancelled, memo, stack, cache_fault };
        let cause = match attempt.run(node.stack, || work(&attempt, partition)) {
            Err(Stop::Failed(cause)) if !matches!(*cause, RddError::ShuffleLost { .. }) => cause,
            outcome => return outcome,
        };
        match attempt.cache_fault.take() {
            Some(CacheFault::Damaged(block)) if damaged.insert(block.clone()) => {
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

impl Attempt<'_> {
    /// Runs `work`, and keeps its accumulator updates and cached partitions only if it succeeds.
    fn run<R>(&self, stack: usize, work: impl FnOnce() -> Flow<R>) -> Flow<R> {
        self.proceed()?;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let task = InTask::enter();
            let result = self.with_stack(stack, work)?;
            task.succeed();
            Ok(result)
        }));
        let outcome = outcome.unwrap_or_else(|panic| Err(RddError::Panic(message(&*panic)).into()));
        self.engine.visibility.settle(self, outcome.is_ok());
        outcome
    }
}

fn message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("with a value that is not text").to_owned()
}
