//! Running jobs on executors in other processes.
//!
//! The driver cuts a job into stages as in one process, and describes each: the builder calls that
//! make it, and where its inputs are. An executor calls the builders again, runs a task with its
//! retries, and replies with the result and the task's effects. [`Executors`] carries the bytes.
//!
//! A task has happened only once the driver has its reply. Until then nothing counts on its map
//! output or its cached partitions, wherever they have been copied to, so an executor can be lost
//! at any moment and no accumulator update goes with it.

mod executor;
mod failure;
mod job;
mod launch;
mod locality;
mod map_outputs;
mod message;
mod pull;
mod recent;
mod stage;

use async_trait::async_trait;
use bytes::Bytes;
use charcloth_storage_core::{BlockId, BlockManagerId, BoxError};

pub(crate) use job::RemoteJob;
pub(crate) use map_outputs::MapOutputs;
pub(crate) use message::{Effects, Inputs, Target};
pub(crate) use recent::RecentLineages;

/// Carries tasks from a driver to [`Builders::run_task`](crate::Builders::run_task) on executors.
#[async_trait]
pub trait Executors: Send + Sync {
    /// Runs every task on some executor, and gives their replies in order. Tasks whose executor is
    /// lost are run again elsewhere, and exactly one reply counts for each. Dropping the future
    /// cancels the tasks. Descriptions and replies may be large.
    async fn run(&self, stage: RemoteStage) -> Result<Vec<Bytes>, BoxError>;

    /// The nodes that have reported a block. Reports that a task made have arrived before its
    /// reply.
    fn holders(&self, block: &BlockId) -> Vec<BlockManagerId>;

    /// All executors' cores now. The default parallelism follows it, unless that is set.
    fn cores(&self) -> usize;
}

/// Those tasks of a stage whose results are missing.
#[derive(Clone, Debug)]
pub struct RemoteStage {
    /// What each task's executor is given, with the task's partition.
    pub description: Bytes,
    /// At least one.
    pub tasks: Vec<RemoteTask>,
}

/// The work on one partition, which any executor can do.
#[derive(Clone, Debug)]
pub struct RemoteTask {
    /// The partition that it computes.
    pub partition: usize,
    /// The nodes that hold a cached partition which it reads.
    pub preferred: Vec<BlockManagerId>,
}
