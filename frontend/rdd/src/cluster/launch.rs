//! Handing a stage's tasks to the executors, and taking in their replies.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use charcloth_journal::{Recorder, TaskRecord};
use charcloth_storage_core::{BlockManagerId, Master};

use super::message::{self, Report};
use super::{Effects, Executors, Inputs, MapOutputs, RemoteStage, RemoteTask};
use crate::accumulator::AnyAccumulator;
use crate::context::Engine;
use crate::store::{Tally, Visible};
use crate::{RddError, Result};

/// A task that is declined is offered again this often, so many times. That leaves
/// [`Executors`] ten seconds to learn that the node is leaving.
const OFFER_INTERVAL: Duration = Duration::from_millis(20);
const OFFERS: usize = 500;

/// A stage that is ready to run, and what its replies may change. It holds no RDD.
pub(super) struct Launch {
    pub executors: Arc<dyn Executors>,
    pub description: Bytes,
    pub tasks: Vec<RemoteTask>,
    /// The shuffle that it writes, if it is a map stage.
    pub written: Option<(u32, Arc<MapOutputs>)>,
    pub accumulators: BTreeMap<u32, Arc<dyn AnyAccumulator>>,
    pub sources: Sources,
    pub master: Arc<dyn Master>,
    pub job: Recorder,
}

/// The caches and shuffles that a stage reads: what its tasks are told, and the driver's records.
#[derive(Default)]
pub(super) struct Sources {
    pub inputs: Inputs,
    pub caches: BTreeMap<u32, Arc<Visible>>,
    pub tallies: BTreeMap<u32, Arc<Tally>>,
    pub shuffles: BTreeMap<u32, Arc<MapOutputs>>,
}

/// The serialized result of each partition whose task succeeded.
type Results = HashMap<usize, Bytes>;

impl Launch {
    /// Gives the results, and why any are missing.
    ///
    /// It is spawned, so that a job which is not being polled keeps no other from its shuffle.
    pub async fn run(self, engine: &Engine) -> Result<(Results, Result<()>)> {
        let run = async move {
            let mut results = Results::new();
            let outcome = self.run_into(&mut results).await;
            Ok((results, outcome))
        };
        engine.files.run_while_awaited(run).await
    }

    async fn run_into(mut self, results: &mut Results) -> Result<()> {
        let (mut tasks, mut turn) = (mem::take(&mut self.tasks), None);
        if let Some((shuffle, outputs)) = &self.written {
            turn = Some(outputs.turn.lock().await);
            let holder = |map| outputs.holder(&*self.executors, *shuffle, map);
            tasks.retain(|task| holder(task.partition).is_none());
        }
        self.job.begin_stage(self.written.as_ref().map(|(shuffle, _)| *shuffle), tasks.len());
        let (mut failure, mut offers) = (None::<RddError>, 0);
        while !tasks.is_empty() && failure.is_none() {
            if offers > 0 {
                tokio::time::sleep(OFFER_INTERVAL).await;
            }
            offers += 1;
            for (partition, reply) in self.exchange(mem::take(&mut tasks)).await? {
                match message::split(&reply)? {
                    (Report::Succeeded(node, effects), result) => {
                        self.accept(partition, &node, effects)?;
                        results.insert(partition, result);
                    }
                    (Report::Declined(_), _) if offers < OFFERS => {
                        tasks.push(RemoteTask { partition, preferred: Vec::new() });
                    }
                    (Report::Failed(error) | Report::Declined(error), _) => {
                        self.job.end_task(TaskRecord { partition, success: None });
                        let error = error.into();
                        self.blame_holder(&error);
                        if failure.as_ref().is_none_or(RddError::is_loss) {
                            failure = Some(error);
                        }
                    }
                }
            }
        }
        drop(turn);
        failure.map_or(Ok(()), Err)
    }

    async fn exchange(&self, tasks: Vec<RemoteTask>) -> Result<Vec<(usize, Bytes)>> {
        let partitions: Vec<_> = tasks.iter().map(|task| task.partition).collect();
        let stage = RemoteStage { description: self.description.clone(), tasks };
        let replies = self.executors.run(stage).await.map_err(RddError::Executors)?;
        if replies.len() != partitions.len() {
            let cause = format!("{} tasks had {} replies", partitions.len(), replies.len());
            return Err(RddError::Executors(cause.into()));
        }
        Ok(partitions.into_iter().zip(replies).collect())
    }

    fn accept(&self, partition: usize, node: &BlockManagerId, effects: Effects) -> Result<()> {
        // A map task that only replaces lost output has been counted.
        if self.written.as_ref().is_none_or(|(_, outputs)| outputs.finish(partition, node)) {
            for (id, update) in &effects.updates {
                self.accumulators.get(id).map_or(Ok(()), |sum| sum.merge(update))?;
            }
        }
        for (rdd, partition) in effects.partitions {
            self.sources.caches.get(&rdd).inspect(|visible| visible.insert(partition));
        }
        for visit in effects.visits {
            let tally = self.sources.tallies.get(&visit.rdd);
            tally.inspect(|tally| tally.count(visit, node, &*self.master));
        }
        let success = Some((node.clone(), effects.duration));
        self.job.end_task(TaskRecord { partition, success });
        Ok(())
    }

    /// A node that failed to serve what it is still said to hold has probably died.
    fn blame_holder(&self, error: &RddError) {
        let Sources { inputs, shuffles, .. } = &self.sources;
        if let &RddError::ShuffleLost { shuffle, map } = error
            && let Some(outputs) = shuffles.get(&shuffle)
            && let Some(Some(asked)) = inputs.shuffles.get(&shuffle).and_then(|h| h.get(map))
            && outputs.holder(&*self.executors, shuffle, map).as_ref() == Some(asked)
        {
            outputs.distrust(asked);
        }
    }
}
