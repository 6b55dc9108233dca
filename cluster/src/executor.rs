//! An executor's side: Ballista's executor, given its tasks over the cluster's own network.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::serde::protobuf::{ExecutorRegistration, ShuffleWritePartition};
use ballista_core::serde::scheduler::TaskKey;
use ballista_core::utils::default_config_producer;
use ballista_executor::execution_engine::QueryStageExecutor;
use ballista_executor::executor::Executor as Ballista;
use bytes::Bytes;
use charcloth_broadcast::{BroadcastManager, BroadcastSettings, TorrentBroadcastFactory};
use charcloth_network::{Executor, TaskHandler};
use charcloth_storage_core::{BlockId, BlockManager, StorageError};
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::MetricsSet;
use parking_lot::Mutex;

use crate::Result;
use crate::output::{CHUNK_BYTES, OutputWriter};
use crate::protocol::{
    Assignment, Counts, Description, Done, Failure, Kind, Reply, Request, from_bytes, to_bytes,
};
use crate::sql::Engine;

/// A larger result travels as a `taskresult` block.
const LARGEST_INLINE_RESULT: usize = 1 << 20;

/// What an executor does with the tasks of [`Cluster::run_stage`](crate::Cluster::run_stage).
#[async_trait]
pub trait Work: Send + Sync + 'static {
    /// Runs one task, and gives its reply. Dropping the future cancels it.
    async fn run(&self, description: Bytes, partition: usize) -> Bytes;
}

/// Runs the driver's tasks until it stops or dies, or until `leave` has ended and this executor's
/// blocks have been moved to others.
pub async fn serve(
    executor: Executor,
    cores: usize,
    sql: Engine,
    work: impl Work,
    leave: impl Future<Output = ()> + Send,
) -> Result<()> {
    let blocks = sql.blocks.clone();
    let context = sql.context.clone();
    let runtime = context.runtime_env();
    let ballista = Ballista::new_basic(
        ExecutorRegistration { id: blocks.id().to_string(), ..ExecutorRegistration::default() },
        "",
        Arc::new(move |_| Ok(runtime.clone())),
        Arc::new(default_config_producer),
        cores,
    );
    let torrent = Arc::<TorrentBroadcastFactory>::default();
    let broadcasts = BroadcastManager::new(blocks.clone(), BroadcastSettings::default(), torrent);
    let runner = Arc::new(Runner { blocks: blocks.clone(), broadcasts, sql, work: Box::new(work) });
    let handler = Arc::new(Handler { ballista, runner, context });
    Ok(executor.serve(blocks, cores, handler, leave).await?)
}

struct Handler {
    ballista: Ballista,
    runner: Arc<Runner>,
    context: Arc<TaskContext>,
}

#[async_trait]
impl TaskHandler for Handler {
    async fn run(&self, request: Bytes) -> Bytes {
        let key =
            |number| TaskKey { job_id: JobId::from(""), stage_id: 0, task_id: number as usize };
        let reply: Reply = match from_bytes(&request) {
            Ok(Request::Run(assignment)) => {
                let key = key(assignment.number);
                let reply = Mutex::default();
                let task = Arc::new(Running { runner: self.runner.clone(), assignment, reply });
                // It ends in an error if the task is cancelled or panics.
                let run =
                    self.ballista.execute_query_stage(key, task.clone(), self.context.clone());
                let cause = run.await.err().map(|error| error.to_string()).unwrap_or_default();
                task.reply.lock().take().unwrap_or(Err(Failure::Fatal(cause)))
            }
            Ok(Request::Cancel(number)) => {
                let TaskKey { job_id, stage_id, task_id } = key(number);
                let _ = self.ballista.cancel_task(job_id, stage_id, task_id).await;
                return Bytes::new();
            }
            Ok(Request::Discard(block)) => {
                self.runner.blocks.discard_block(&block);
                return Bytes::new();
            }
            Err(error) => Err(Failure::Fatal(error.to_string())),
        };
        // The driver takes an empty reply for a malformed one.
        to_bytes(&reply).unwrap_or_default()
    }
}

struct Runner {
    blocks: Arc<BlockManager>,
    broadcasts: Arc<BroadcastManager>,
    sql: Engine,
    work: Box<dyn Work>,
}

impl Runner {
    async fn run(&self, task: &Assignment) -> Reply {
        let description = self.description(&task.description).await?;
        let mut output = OutputWriter::new(self.blocks.clone(), task.output.clone());
        let counts = match task.kind {
            Kind::Sql => self.sql.run(description, task, &mut output).await?,
            Kind::Opaque => {
                let reply = self.work.run(description, task.partition).await;
                for piece in reply.chunks(CHUNK_BYTES) {
                    output.push(vec![reply.slice_ref(piece)]).await?;
                }
                Counts::new()
            }
        };
        let is_result = matches!(task.output, BlockId::TaskResult { .. });
        let result = is_result.then(|| output.take_if_within(LARGEST_INLINE_RESULT)).flatten();
        if result.is_none() {
            output.finish().await?;
        }
        Ok(Done { result, counts })
    }

    async fn description(&self, description: &Description) -> Result<Bytes, Failure> {
        let broadcast = match description {
            Description::Inline(bytes) => return Ok(bytes.clone()),
            Description::Broadcast(descriptor) => {
                self.broadcasts.attach::<Bytes>(descriptor.clone())
            }
        };
        match SpawnedTask::spawn_blocking(move || broadcast.value()).await {
            Ok(Ok(bytes)) => Ok(Bytes::clone(&bytes)),
            Ok(Err(error)) => Err(Failure::Transient(error.to_string())),
            Err(error) => Err(Failure::Transient(error.to_string())),
        }
    }
}

/// Another executor's disk may be in better order.
impl From<StorageError> for Failure {
    fn from(error: StorageError) -> Self {
        Self::Transient(error.to_string())
    }
}

struct Running {
    runner: Arc<Runner>,
    assignment: Assignment,
    reply: Mutex<Option<Reply>>,
}

#[async_trait]
impl QueryStageExecutor for Running {
    async fn execute_query_stage(
        &self,
        _: usize,
        _: Arc<TaskContext>,
    ) -> datafusion::error::Result<Vec<ShuffleWritePartition>> {
        let reply = self.runner.run(&self.assignment).await;
        *self.reply.lock() = Some(reply);
        Ok(Vec::new())
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        Vec::new()
    }
}

impl fmt::Display for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {}", self.assignment.number)
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
