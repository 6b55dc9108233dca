//! Cutting a job into stages, and running those whose output is missing.
//!
//! Stages run one after another, each on all cores. Nothing records that a stage has finished but
//! its blocks, so a stage is skipped if they are there and is run again if they are lost.

use std::collections::HashMap;
use std::sync::Arc;

use super::stage::{Work, run_stage};
use super::{Attempt, StageKind, locals};
use crate::lineage::{Parent, ancestry};
use crate::sink::Flow;
use crate::{RddError, Result, StorageLevel};

/// Runs `work` on each of these partitions of `rdd`, and returns the results in their order.
pub(crate) async fn run_tasks<R: Send + 'static>(
    rdd: Parent,
    kind: StageKind,
    partitions: impl IntoIterator<Item = usize>,
    work: impl Fn(&Attempt, usize) -> Flow<R> + Send + Sync + 'static,
) -> Result<Vec<R>> {
    if locals::is_in_task() {
        return Err(RddError::NestedJob);
    }
    let work: Work<R> = Arc::new(work);
    let mut results: Vec<_> = partitions.into_iter().map(|partition| (partition, None)).collect();
    let mut losses = HashMap::new();
    loop {
        // After a loss, a partition that was counted on may have been evicted.
        let outcome = match run_shuffles(&rdd, losses.is_empty()).await {
            Ok(()) => run_stage(&rdd, kind, &mut results, &work).await,
            failed => failed,
        };
        match outcome {
            Ok(()) => return Ok(results.into_iter().filter_map(|(_, result)| result).collect()),
            Err(error @ RddError::ShuffleLost { shuffle, map }) => {
                let count: &mut usize = losses.entry((shuffle, map)).or_default();
                *count += 1;
                if *count >= rdd.node().engine().settings.max_stage_attempts.get() {
                    return Err(error);
                }
                tracing::warn!("{error}; it will be computed again");
            }
            Err(error) => return Err(error),
        }
    }
}

/// Runs the map tasks that `last` needs and whose output is missing, parents first.
async fn run_shuffles(last: &Parent, trust_caches: bool) -> Result<()> {
    let mut stages = Vec::new();
    ancestry(last, |rdd| {
        if trust_caches && is_wholly_cached(rdd) {
            return false;
        }
        let (id, lineage) = (rdd.node().id, rdd.node().lineage());
        let Some(shuffle) = lineage.shuffle() else {
            return true;
        };
        let missing = shuffle.missing(id);
        let is_unfinished = !missing.is_empty();
        if is_unfinished {
            stages.push((rdd.clone(), shuffle.clone(), missing));
        }
        is_unfinished
    });
    stages.sort_unstable_by_key(|(rdd, ..)| rdd.node().id);
    for (rdd, shuffle, missing) in stages {
        let (input, kind) = (shuffle.input(), StageKind::ShuffleMap(rdd.node().id));
        // A task holds the shuffled RDD, so that the cleaner comes after its last write.
        let work: Work<()> =
            Arc::new(move |attempt, map| shuffle.write(rdd.node().id, attempt, map));
        let mut results: Vec<_> = missing.into_iter().map(|map| (map, None)).collect();
        run_stage(&input, kind, &mut results, &work).await?;
    }
    Ok(())
}

fn is_wholly_cached(rdd: &Parent) -> bool {
    let node = rdd.node();
    let is_stored = |partition| node.engine().blocks.status(&node.block(partition)).is_some();
    rdd.level() != StorageLevel::NONE && (0..node.partitions()).all(is_stored)
}
