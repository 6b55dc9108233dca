//! What users' closures reach of the task that their thread is running.

use std::any::Any;
use std::cell::RefCell;

use crate::Result;
use crate::accumulator::{Commit, Update};

#[derive(Default)]
pub(crate) struct Locals {
    /// The accumulators' updates, held back until the task succeeds.
    pub sums: Vec<Box<dyn Commit>>,
    /// How many updates there have been.
    pub adds: u64,
    /// The broadcasts that it has read, each with its value.
    pub broadcasts: Vec<Box<dyn Any>>,
}

thread_local! {
    static LOCALS: RefCell<Option<Locals>> = const { RefCell::new(None) };
}

/// `None` on a thread that runs no task.
#[inline]
pub(crate) fn with<R>(work: impl FnOnce(&mut Locals) -> R) -> Option<R> {
    LOCALS.with_borrow_mut(|locals| locals.as_mut().map(work))
}

#[inline]
pub(crate) fn is_in_task() -> bool {
    with(|_| ()).is_some()
}

/// How many accumulator updates this thread's task has made.
pub(crate) fn adds() -> u64 {
    with(|locals| locals.adds).unwrap_or(0)
}

/// Gives this thread its locals, and forgets them when it is dropped.
pub(super) struct InTask(());

impl InTask {
    pub fn enter() -> Self {
        LOCALS.set(Some(Locals::default()));
        Self(())
    }

    /// Commits the accumulators' updates, and gives those that are for another process.
    pub fn succeed(self) -> Result<Vec<Update>> {
        let sums = LOCALS.take().into_iter().flat_map(|locals| locals.sums);
        sums.filter_map(|sum| sum.commit().transpose()).collect()
    }
}

impl Drop for InTask {
    fn drop(&mut self) {
        LOCALS.take();
    }
}
