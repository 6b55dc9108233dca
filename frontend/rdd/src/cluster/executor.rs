//! Running a driver's task, on an executor.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use charcloth_broadcast::BroadcastError;
use charcloth_storage_core::{StorageError, serial};
use futures::executor::block_on;
use tokio::sync::oneshot;

use super::message::{self, Order, Report};
use super::recent::Shared;
use super::{Effects, Target};
use crate::action::WireWork;
use crate::builder::Rebuilt;
use crate::lineage::{Parent, resolve};
use crate::run::{Attempt, Cancellation, Surroundings, catch_panic};
use crate::sink::{Flow, Stop};
use crate::{Builders, RddContext, RddError, Recipe, Stage, StageKind};

type Outcome = Flow<(Vec<u8>, Effects)>;

impl<C: AsRef<RddContext> + Clone + Send + Sync + 'static> Builders<C> {
    /// Runs one task of a [`RemoteStage`](crate::RemoteStage), and gives the reply for its driver,
    /// which holds any failure. `context` must share the driver's master and block transfer.
    ///
    /// The work is done on the threads of the context's [`StageRunner`](crate::StageRunner).
    /// Dropping the future cancels it.
    pub fn run_task(
        &self,
        context: &C,
        description: Bytes,
        partition: usize,
    ) -> impl Future<Output = Bytes> + Send + use<C> {
        let (builders, context) = (self.clone(), context.clone());
        async move {
            let outcome = builders.hand_over(&context, &description, partition).await;
            let (report, result) = match outcome {
                Ok((result, effects)) => {
                    let node = context.as_ref().block_manager().id().clone();
                    (Report::Succeeded(node, effects), result)
                }
                Err(Stop::Failed(error)) if is_going_away(&error) => {
                    (Report::Declined((*error).into()), Vec::new())
                }
                Err(Stop::Failed(error)) => (Report::Failed((*error).into()), Vec::new()),
                Err(_) => (Report::Failed(RddError::Abandoned.into()), Vec::new()),
            };
            // The driver reports an empty reply as malformed.
            message::join(&report, &result).unwrap_or_default()
        }
    }

    async fn hand_over(self, context: &C, description: &Bytes, partition: usize) -> Outcome {
        let (order, recipe): (Order, _) = message::split(description)?;
        let kind = match order.target {
            Target::ShuffleMap(shuffle) => StageKind::ShuffleMap(shuffle),
            Target::Job(_) | Target::Plain(..) => StageKind::Result,
        };
        let (engine, rdd, context) = (&context.as_ref().0, order.rdd, context.clone());
        let run = move |cancelled: &AtomicBool| {
            catch_panic(|| {
                let rebuild = || {
                    let recipe = serial::from_bytes(&recipe).map_err(message::malformed::<Recipe>);
                    self.rebuild_for_tasks(&context, &recipe?)
                };
                let run = |shared: &Shared| order.run(shared, cancelled, partition);
                self.recent.with(&recipe, context.as_ref().0.files.runtime(), rebuild, run)?
            })
        };
        let (report, outcome) = oneshot::channel();
        let cancellation = Cancellation::new(engine);
        let task = cancellation.task(partition, run, |outcome| drop(report.send(outcome)));
        engine.runner.run(Stage { rdd, kind, tasks: vec![task] });
        outcome.await.unwrap_or(Err(Stop::Cancelled))
    }
}

impl Order {
    fn run(&self, shared: &Shared, cancelled: &AtomicBool, partition: usize) -> Outcome {
        let (rdd, work, parameters) = self.find(&shared.rebuilt).ok_or_else(|| {
            RddError::NotPortable("a builder made another lineage than on the driver".into())
        })?;
        let node = rdd.node();
        if !node.is_resolved() {
            block_on(resolve(&rdd))?;
        }
        if partition >= node.partitions() {
            return Err(RddError::NoSuchPartition(partition, node.partitions()).into());
        }
        let around = Surroundings { cancelled, memo: &shared.memo, inputs: Some(&self.inputs) };
        around.run_with_retries(node, partition, &|attempt, at| work(attempt, at, parameters))
    }

    fn find(&self, rebuilt: &Rebuilt) -> Option<(Parent, WireWork, &[u8])> {
        match &self.target {
            &Target::ShuffleMap(id) => {
                let shuffle = rebuilt.shuffles.get(&id)?.node().lineage().shuffle()?.clone();
                let input = shuffle.input();
                let write = move |attempt: &Attempt, map, _: &[u8]| {
                    shuffle.write(id, attempt, map).map(|()| Vec::new())
                };
                Some((input, Arc::new(write), &[]))
            }
            Target::Job(parameters) => {
                let job = rebuilt.job.as_ref()?;
                Some((job.rdd.clone(), job.work.clone()?, parameters))
            }
            Target::Plain(action, parameters) => {
                let rdd = rebuilt.rdds.get(&self.rdd)?;
                Some((rdd.erased(), rdd.work(*action), parameters))
            }
        }
    }
}

fn is_going_away(error: &RddError) -> bool {
    match error {
        RddError::Task { cause, .. } => is_going_away(cause),
        RddError::Storage(cause) | RddError::Broadcast(BroadcastError::Storage(cause)) => {
            matches!(cause, StorageError::Leaving | StorageError::Stopped)
        }
        _ => false,
    }
}
