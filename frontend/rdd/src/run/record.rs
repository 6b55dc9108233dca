//! Telling the journal of a job.

use std::collections::BTreeMap;
use std::panic::Location;

use charcloth_journal::{JobKind, MOST_STEPS, Recorder, Step};

use crate::lineage::Parent;
use crate::{Result, StorageLevel};

/// The call that asked for a job.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub action: &'static str,
    pub location: &'static Location<'static>,
}

impl Caller {
    #[track_caller]
    pub fn of(action: &'static str) -> Self {
        Self { action, location: Location::caller() }
    }

    /// Runs the job of `last`, whose tasks are on executors if `is_remote`, and records it.
    pub async fn record<R, F: Future<Output = Result<R>>>(
        self,
        last: &Parent,
        is_remote: bool,
        run: impl FnOnce(Recorder) -> F,
    ) -> Result<R> {
        let journal = &last.node().engine().journal;
        let job = journal.begin(JobKind::Action, Some(self.location), || self.action.into());
        job.describe(|| steps(last, is_remote));
        let outcome = run(job.clone()).await;
        job.end(&outcome);
        outcome
    }
}

fn steps(last: &Parent, is_remote: bool) -> Vec<Step> {
    let (mut steps, mut waiting) = (Vec::new(), BTreeMap::from([(last.node().id, last.clone())]));
    // An RDD is given its id after its parents, so this meets each once, and before them.
    while steps.len() < MOST_STEPS
        && let Some((id, rdd)) = waiting.pop_last()
    {
        let (node, lineage) = (rdd.node(), rdd.node().lineage());
        // What is computed on the other side is computed by jobs of its own.
        let is_ours = node.executors().is_some() == is_remote;
        let parents = if is_ours { &lineage.parents[..] } else { &[] };
        let parents = &parents[..parents.len().min(MOST_STEPS)];
        waiting.extend(parents.iter().map(|parent| (parent.node().id, parent.clone())));
        let shuffle = lineage.shuffle().filter(|_| is_ours);
        steps.push(Step {
            id,
            operation: lineage.operation,
            name: node.name.read().clone(),
            location: Some(node.location),
            parents: parents.iter().map(|parent| parent.node().id).collect(),
            cached: Some(rdd.level()).filter(|level| *level != StorageLevel::NONE),
            map_tasks: shuffle.map(|shuffle| shuffle.input().node().partitions()),
        });
    }
    steps
}
