//! What an action does with each partition, here or on executors.

use std::any::type_name;
use std::ops::Range;
use std::sync::Arc;

use charcloth_storage_core::serial;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::builder::outside_builder;
use crate::cluster::{RemoteJob, Target};
use crate::run::{Attempt, Caller, Job, JobPlan, refuse_nesting, run_tasks};
use crate::sink::Flow;
use crate::{Portable, Rdd, RddError, Record, Result, StageKind, Storable};

/// A task's work, from its action's serialized parameters to its serialized result.
pub(crate) type WireWork = Arc<dyn Fn(&Attempt, usize, &[u8]) -> Flow<Vec<u8>> + Send + Sync>;

type Work<T, P, R> = Arc<dyn Fn(&Rdd<T>, &Attempt, usize, &P) -> Flow<R> + Send + Sync>;

/// An action that an executor can run on any RDD that a builder returned.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Plain {
    Count,
    Take,
    Checkpoint,
}

impl Plain {
    pub fn work<T: Storable>(self, rdd: &Rdd<T>) -> WireWork {
        match self {
            Self::Count => wired(rdd, Arc::new(Rdd::count_task)),
            Self::Take => wired(rdd, Arc::new(Rdd::take_task)),
            Self::Checkpoint => wired(rdd, Arc::new(Rdd::checkpoint_task)),
        }
    }
}

/// Where an action's tasks run if there are executors, and no builder made its job.
#[derive(Clone, Copy)]
pub(crate) enum Unbuilt {
    Executors(Plain),
    /// Only the driver knows its code, and so reads the records from the executors.
    Driver,
    /// It has a closure of the user's.
    Nowhere,
}

/// Runs an action's tasks. Each is given the parameters `P`, which the driver may work out late.
pub(crate) struct Tasks<T, P, R> {
    pub rdd: Rdd<T>,
    plan: JobPlan,
    caller: Caller,
    unbuilt: Unbuilt,
    work: Work<T, P, R>,
}

impl<T: Record> Rdd<T> {
    /// A job that `drive` runs on the driver, with tasks that do `work`.
    #[track_caller]
    pub(crate) fn action<P: Portable, R: Portable, S, F>(
        &self,
        name: &'static str,
        unbuilt: Unbuilt,
        work: impl Fn(&Self, &Attempt, usize, &P) -> Flow<R> + Send + Sync + 'static,
        drive: impl FnOnce(Tasks<T, P, R>) -> F + Send + 'static,
    ) -> Job<S>
    where
        F: Future<Output = Result<S>> + Send,
    {
        let work: Work<T, P, R> = Arc::new(work);
        let plan = JobPlan::new(self.erased(), Some(wired(self, work.clone())));
        let caller = Caller::of(name);
        let tasks = Tasks { rdd: self.clone(), plan: plan.clone(), caller, unbuilt, work };
        Job::new(plan, || drive(tasks))
    }
}

impl<T: Record, P: Portable, R: Portable> Tasks<T, P, R> {
    /// Whether they run on executors.
    pub fn are_remote(&self) -> bool {
        let node = self.rdd.node();
        match self.unbuilt {
            _ if self.plan.call.get().is_some() => node.engine().executors.is_some(),
            Unbuilt::Executors(_) => node.executors().is_some(),
            Unbuilt::Driver | Unbuilt::Nowhere => false,
        }
    }

    pub async fn run_all(&self, parameters: P) -> Result<Vec<R>> {
        self.run(0..self.rdd.node().partitions(), parameters).await
    }

    /// Gives the results in the order of the partitions.
    pub async fn run(&self, partitions: Range<usize>, parameters: P) -> Result<Vec<R>> {
        refuse_nesting()?;
        let (JobPlan { rdd, call, .. }, node) = (&self.plan, self.rdd.node());
        let Some(executors) = node.engine().executors.as_ref().filter(|_| self.are_remote()) else {
            node.check_readable_on_driver()?;
            if matches!(self.unbuilt, Unbuilt::Nowhere) && node.engine().executors.is_some() {
                return Err(outside_builder(&self.plan));
            }
            let (source, work) = (self.rdd.clone(), self.work.clone());
            let work = move |attempt: &Attempt, at| work(&source, attempt, at, &parameters);
            return run_tasks(self.caller, rdd.clone(), StageKind::Result, partitions, work).await;
        };
        let serialized = encode(&parameters)?.into();
        let target = match self.unbuilt {
            Unbuilt::Executors(plain) if call.get().is_none() => Target::Plain(plain, serialized),
            _ => Target::Job(serialized),
        };
        let results =
            RemoteJob::new(executors, rdd, call.get()).run(self.caller, target, partitions).await?;
        results.into_iter().map(|result| decode(&result)).collect()
    }
}

fn wired<T: Record, P: Portable, R: Portable>(rdd: &Rdd<T>, work: Work<T, P, R>) -> WireWork {
    let rdd = rdd.clone();
    Arc::new(move |attempt, partition, parameters| {
        Ok(encode(&work(&rdd, attempt, partition, &decode(parameters)?)?)?)
    })
}

pub(crate) fn encode<V: Serialize>(value: &V) -> Result<Vec<u8>> {
    serial::to_bytes(value).map_err(|cause| RddError::Serialization(type_name::<V>(), cause))
}

pub(crate) fn decode<V: DeserializeOwned>(bytes: &[u8]) -> Result<V> {
    serial::from_bytes(bytes).map_err(|cause| RddError::Serialization(type_name::<V>(), cause))
}
