//! What is remembered of one job. It is plain data, and keeps no block or plan alive.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;
use std::panic::Location;
use std::time::{Duration, SystemTime};

use charcloth_storage_core::{BlockManagerId, StorageLevel};

/// How many steps of its lineage a job keeps: those nearest to its result.
pub const MOST_STEPS: usize = 100;

/// What a job is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    /// An action on an RDD.
    Action,
    /// A SQL statement or a DataFrame.
    Query,
    /// The filling of a table's cache.
    Fill,
}

/// How far a job or a stage has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It has not ended.
    Running,
    /// It gave its result.
    Succeeded,
    /// It ended in an error.
    Failed,
    /// It was dropped before its end.
    Cancelled,
}

/// One job, as it was when it was asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobRecord {
    /// Counts a context's jobs, from 0.
    pub id: u64,
    /// What it is for.
    pub kind: JobKind,
    /// Its action, the start of its SQL, or the table that it fills.
    pub title: Cow<'static, str>,
    /// Where the program asked for it.
    pub location: Option<&'static Location<'static>>,
    /// When it began.
    pub started: SystemTime,
    /// How long it took, or has taken so far.
    pub duration: Duration,
    /// How far it has come.
    pub state: State,
    /// The start of its error, if it failed.
    pub error: Option<String>,
    /// Its result first, and each step before its parents.
    pub lineage: Vec<Step>,
    /// Its latest stages, in the order that they began. Only an action has any.
    pub stages: VecDeque<StageRecord>,
    /// How many stages came before those.
    pub earlier_stages: usize,
}

/// An RDD, or a node of a query's plan.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// Unique within its job. An RDD's is its id.
    pub id: u32,
    /// Such as `map` or `Filter`.
    pub operation: &'static str,
    /// The name of its RDD or table.
    pub name: Option<String>,
    /// Where the program made it.
    pub location: Option<&'static Location<'static>>,
    /// The steps that it reads. One that the lineage lacks was too far from the result.
    pub parents: Vec<u32>,
    /// Its level, if it is cached.
    pub cached: Option<StorageLevel>,
    /// If it reads a shuffle, the tasks of the stage that writes that.
    pub map_tasks: Option<usize>,
}

/// One run of those tasks of a stage whose results were missing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageRecord {
    /// The step whose shuffle it writes, or `None` if it gives the job's result.
    pub shuffle: Option<u32>,
    /// How far it has come.
    pub state: State,
    /// How many tasks it was to run.
    pub tasks: usize,
    /// How many have succeeded.
    pub succeeded: usize,
    /// The time from its start to its latest report.
    pub duration: Duration,
    /// Its tasks that have ended, as far as the job has room for them.
    pub ended: Vec<TaskRecord>,
}

/// A task that has ended.
#[derive(Clone, Debug)]
pub struct TaskRecord {
    /// The partition that it computed.
    pub partition: usize,
    /// If it succeeded, the node that it ran on and how long that took, retries included.
    pub success: Option<(BlockManagerId, Duration)>,
}

impl JobRecord {
    /// The steps whose shuffles it did not have to write, because their output was there or a cache
    /// stood in for them. That is known only once the last stage has begun.
    pub fn skipped(&self) -> impl Iterator<Item = &Step> {
        let has_run = |shuffle| self.stages.iter().any(|stage| stage.shuffle == shuffle);
        let is_known = has_run(None);
        let shuffles = self.lineage.iter().filter(move |step| is_known && step.map_tasks.is_some());
        shuffles.filter(move |step| !has_run(Some(step.id)))
    }
}

impl fmt::Display for JobKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Action => "action",
            Self::Query => "query",
            Self::Fill => "fill",
        })
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        })
    }
}
