//! The future that an action returns.

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};

use crate::action::WireWork;
use crate::builder::Call;
use crate::lineage::{Parent, resolve};
use crate::{Rdd, Record, Result};

/// An action's work, which starts when this is awaited, on any runtime. Dropping it cancels the
/// work: each running task stops at its next record.
#[must_use = "a job does nothing until it is awaited"]
pub struct Job<R> {
    work: BoxFuture<'static, Result<R>>,
    /// Taken when the job ends, so that a finished job keeps no block alive.
    pub(crate) plan: Option<JobPlan>,
}

#[derive(Clone)]
pub(crate) struct JobPlan {
    pub rdd: Parent,
    pub location: &'static Location<'static>,
    /// The builder that made it, if one did.
    pub call: Arc<OnceLock<Call>>,
    /// What an executor does for it, if it has tasks.
    pub work: Option<WireWork>,
}

impl JobPlan {
    #[track_caller]
    pub fn new(rdd: Parent, work: Option<WireWork>) -> Self {
        Self { rdd, location: Location::caller(), call: Arc::default(), work }
    }
}

impl fmt::Display for JobPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the action at {}", self.location)
    }
}

impl<R> Job<R> {
    /// A job that runs `work` once the partitions are known.
    pub(crate) fn new<F>(plan: JobPlan, work: impl FnOnce() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<R>> + Send,
    {
        let rdd = plan.rdd.clone();
        let work = async move {
            resolve(&rdd).await?;
            work().await
        };
        Self { work: work.boxed(), plan: Some(plan) }
    }
}

impl<R: 'static> Job<R> {
    /// Makes the job's result into another, on the driver. A builder finishes an answer with this.
    pub fn map<S>(self, finish: impl FnOnce(R) -> S + Send + 'static) -> Job<S> {
        Job { work: self.work.map_ok(finish).boxed(), plan: self.plan }
    }
}

impl<R> Future for Job<R> {
    type Output = Result<R>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<R>> {
        let result = std::task::ready!(self.work.poll_unpin(context));
        self.plan = None;
        Poll::Ready(result)
    }
}

impl<R> fmt::Debug for Job<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.plan.as_ref().map(|plan| plan.rdd.node())).finish()
    }
}

impl<T: Record> Rdd<T> {
    /// A job that has no tasks for executors.
    #[track_caller]
    pub(crate) fn job<R, F>(&self, work: impl FnOnce(Self) -> F + Send + 'static) -> Job<R>
    where
        F: Future<Output = Result<R>> + Send,
    {
        let rdd = self.clone();
        Job::new(JobPlan::new(self.erased(), None), || work(rdd))
    }
}
