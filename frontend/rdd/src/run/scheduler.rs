//! Cutting a job into stages, and running those whose output is missing.
//!
//! Stages run one after another, each on all cores. Nothing records that a stage has finished but
//! its blocks, so a stage is skipped if they are there and is run again if they are lost.

use std::collections::HashMap;
use std::sync::Arc;

use charcloth_journal::Recorder;

use super::stage::{Work, run_stage};
use super::{Attempt, Caller, StageKind, locals};
use crate::context::Engine;
use crate::lineage::{Parent, ancestry};
use crate::sink::Flow;
use crate::{RddError, Result};

/// Runs `work` in this process on each of these partitions of `rdd`, and returns the results in
/// their order.
pub(crate) async fn run_tasks<R: Send + 'static>(
    caller: Caller,
    rdd: Parent,
    kind: StageKind,
    partitions: impl IntoIterator<Item = usize>,
    work: impl Fn(&Attempt, usize) -> Flow<R> + Send + Sync + 'static,
) -> Result<Vec<R>> {
    let work: Work<R> = Arc::new(work);
    let results = partitions.into_iter().map(|partition| (partition, None)).collect();
    caller.record(&rdd, false, |job| run_stages(&rdd, kind, results, work, job)).await
}

async fn run_stages<R: Send + 'static>(
    rdd: &Parent,
    kind: StageKind,
    mut results: Vec<(usize, Option<R>)>,
    work: Work<R>,
    job: Recorder,
) -> Result<Vec<R>> {
    let mut losses = Losses::new(rdd.node().engine());
    loop {
        // After a loss, a partition that was counted on may have been evicted.
        let outcome = match run_shuffles(rdd, losses.counts.is_empty(), &job).await {
            Ok(()) => run_stage(rdd, kind, &mut results, &work, &job).await,
            failed => failed,
        };
        match outcome {
            Ok(()) => return Ok(results.into_iter().filter_map(|(_, result)| result).collect()),
            Err(error) => losses.tolerate(error)?,
        }
    }
}

pub(crate) fn refuse_nesting() -> Result<()> {
    if locals::is_in_task() { Err(RddError::NestedJob) } else { Ok(()) }
}

/// How often each input of a job has been lost.
pub(crate) struct Losses {
    counts: HashMap<(u32, usize), usize>,
    most: usize,
}

impl Losses {
    pub fn new(engine: &Engine) -> Self {
        Self { counts: HashMap::new(), most: engine.settings.max_stage_attempts.get() }
    }

    /// Gives the error back, unless it is a loss that is worth another try.
    pub fn tolerate(&mut self, error: RddError) -> Result<()> {
        match error {
            RddError::ShuffleLost { shuffle, map } => {
                let count = self.counts.entry((shuffle, map)).or_default();
                *count += 1;
                if *count >= self.most {
                    return Err(error);
                }
            }
            // It comes only of trusting caches, which a job then stops doing.
            RddError::PartitionLost { rdd, .. } => {
                if self.counts.insert((rdd, usize::MAX), 1).is_some() {
                    return Err(error);
                }
            }
            _ => return Err(error),
        }
        tracing::warn!("{error}; it will be computed again");
        Ok(())
    }
}

/// The RDDs that `last` needs, parents first, each with those of its map tasks whose output is
/// missing. The walk goes no further than one for which `runs_here` is false.
pub(crate) fn needed_rdds(
    last: &Parent,
    trust_caches: bool,
    runs_here: impl Fn(&Parent) -> bool,
) -> Vec<(Parent, Vec<usize>)> {
    let mut unfinished = HashMap::new();
    let rdds = ancestry(last, |rdd| {
        if !runs_here(rdd) || trust_caches && is_wholly_cached(rdd) {
            return false;
        }
        let (id, lineage) = (rdd.node().id, rdd.node().lineage());
        let Some(shuffle) = lineage.shuffle() else {
            return true;
        };
        !unfinished.entry(id).or_insert(shuffle.missing(rdd.node())).is_empty()
    });
    let with_missing = |rdd: Parent| {
        let missing = unfinished.remove(&rdd.node().id).unwrap_or_default();
        (rdd, missing)
    };
    rdds.into_iter().map(with_missing).collect()
}

/// Runs the map tasks that `last` needs and whose output is missing, parents first.
async fn run_shuffles(last: &Parent, trust_caches: bool, job: &Recorder) -> Result<()> {
    let mut stages = needed_rdds(last, trust_caches, |rdd| rdd.node().executors().is_none());
    stages.retain(|(_, missing)| !missing.is_empty());
    for (rdd, missing) in stages {
        let Some(shuffle) = rdd.node().lineage().shuffle().cloned() else { continue };
        let (input, kind) = (shuffle.input(), StageKind::ShuffleMap(rdd.node().id));
        // A task holds the shuffled RDD, so that the cleaner comes after its last write.
        let work: Work<()> =
            Arc::new(move |attempt, map| shuffle.write(rdd.node().id, attempt, map));
        let mut results: Vec<_> = missing.into_iter().map(|map| (map, None)).collect();
        run_stage(&input, kind, &mut results, &work, job).await?;
    }
    Ok(())
}

fn is_wholly_cached(rdd: &Parent) -> bool {
    let (node, Some(visible)) = (rdd.node(), rdd.visible()) else { return false };
    match node.executors() {
        Some(executors) => visible.stored(node, &**executors).all(|is_stored| is_stored),
        None => (0..node.partitions())
            .all(|partition| node.engine().blocks.status(&node.block(partition)).is_some()),
    }
}
