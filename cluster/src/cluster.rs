//! The driver's side: the master, Ballista's scheduler, and the way in to both.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use charcloth_broadcast::{BroadcastManager, BroadcastSettings, TorrentBroadcastFactory};
use charcloth_network::{Decommissioned, Driver, ExecutorInfo, NetworkSettings};
use charcloth_storage_core::{
    BlockGroup, BlockId, BlockManager, BlockManagerBuilder, BlockManagerId, BlockStatus, Master,
};
use futures::{FutureExt, TryStreamExt};
use parking_lot::Mutex;

use crate::job::{Job, Stage};
use crate::output::Output;
use crate::protocol::{Counts, Kind};
use crate::schedule::Scheduler;
use crate::{ClusterError, Result, Task};

/// How jobs are scheduled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClusterSettings {
    /// How long a stage waits for the holders of its blocks before its tasks run elsewhere.
    pub locality_wait: Duration,
    /// Up to how many rows the driver finishes a step itself, rather than have them shuffled.
    pub driver_rows: usize,
    /// How often a task is launched before its job fails.
    pub max_task_failures: usize,
    /// How often a stage is run, as its inputs are lost, before its job fails.
    pub max_stage_attempts: usize,
    /// How large descriptions are cut into pieces.
    pub broadcast: BroadcastSettings,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self {
            locality_wait: Duration::from_secs(3),
            driver_rows: 1 << 15,
            max_task_failures: 4,
            max_stage_attempts: 4,
            broadcast: BroadcastSettings::default(),
        }
    }
}

/// A driver that executors can join, and that runs jobs on them.
pub struct Cluster {
    settings: ClusterSettings,
    pub(crate) scheduler: Scheduler,
    driver: Arc<Driver>,
    broadcasts: Arc<BroadcastManager>,
    /// How long a job goes on without any executor.
    timeout: Duration,
    counts: Mutex<Counts>,
}

impl Cluster {
    /// Opens the driver's port. Each executor that joins is given `welcome`.
    pub async fn start(
        network: NetworkSettings,
        settings: ClusterSettings,
        blocks: BlockManagerBuilder,
        welcome: Bytes,
    ) -> Result<Arc<Self>> {
        let timeout = network.timeout;
        let driver = Arc::new(Driver::start(network, blocks, welcome).await?);
        let torrent = Arc::<TorrentBroadcastFactory>::default();
        Ok(Arc::new(Self {
            scheduler: Scheduler::start(&driver, &settings).await?,
            broadcasts: BroadcastManager::new(driver.blocks().clone(), settings.broadcast, torrent),
            settings,
            driver,
            timeout,
            counts: Mutex::default(),
        }))
    }

    /// The `HOST:PORT` that executors join.
    pub fn address(&self) -> String {
        self.driver.address()
    }

    /// How its jobs are scheduled.
    pub fn settings(&self) -> &ClusterSettings {
        &self.settings
    }

    /// The driver's own blocks.
    pub fn blocks(&self) -> &Arc<BlockManager> {
        self.driver.blocks()
    }

    /// The executors that are members now.
    pub fn executors(&self) -> Vec<ExecutorInfo> {
        self.driver.executors().borrow().clone()
    }

    /// Waits until the executors are as `wanted`, and gives them.
    pub async fn wait_for_executors(
        &self,
        mut wanted: impl FnMut(&[ExecutorInfo]) -> bool,
    ) -> Vec<ExecutorInfo> {
        let mut executors = self.driver.executors();
        let found = executors.wait_for(|all| wanted(all)).await;
        found.map(|all| all.clone()).unwrap_or_default()
    }

    /// Waits until there are so many executors, for as long as the network's time-out.
    pub async fn wait_until_joined(&self, count: usize) -> Result<()> {
        tokio::select! {
            biased;
            _ = self.wait_for_executors(|all| all.len() >= count) => Ok(()),
            () = self.sleep(self.timeout) => {
                Err(ClusterError::NotJoined { joined: self.executors().len(), count, waited: self.timeout })
            }
        }
    }

    /// The cores of all executors that take tasks.
    pub fn cores(&self) -> usize {
        cores_of(&self.driver.executors().borrow())
    }

    /// Calls `f` with the number of [cores](Self::cores), now and whenever the executors change.
    pub fn on_change(&self, mut f: impl FnMut(usize) + Send + 'static) {
        let mut executors = self.driver.executors();
        executors.mark_changed();
        self.driver.runtime().spawn(async move {
            while executors.changed().await.is_ok() {
                let cores = cores_of(&executors.borrow_and_update());
                f(cores);
            }
        });
    }

    /// The memory budgets of all nodes together.
    pub fn memory(&self) -> u64 {
        // The master is in this process, and answers at once.
        let nodes = self.driver.master().memory_status().now_or_never();
        nodes.and_then(Result::ok).unwrap_or_default().values().map(|node| node.total).sum()
    }

    /// The nodes that have reported a block, in order.
    pub fn holder_ids(&self, block: &BlockId) -> Vec<BlockManagerId> {
        self.driver.master().holder_ids(block)
    }

    /// The nodes that have reported a block, and where each keeps it.
    pub fn holders(&self, block: &BlockId) -> BTreeMap<BlockManagerId, BlockStatus> {
        self.driver.master().holders(block)
    }

    /// Removes a group's blocks from every node, soon. `then` is dropped when they have been told.
    pub fn discard(&self, group: BlockGroup, then: impl Send + 'static) {
        let master = self.driver.master().clone();
        self.driver.runtime().spawn(async move {
            if let Err(error) = master.discard_group(group).await {
                tracing::warn!("cannot remove {group:?} everywhere: {error}");
            }
            drop(then);
        });
    }

    /// The sums of what the sources of all queries have counted, such as `chunks_from_peers`.
    pub fn counts(&self) -> BTreeMap<String, usize> {
        self.counts.lock().clone()
    }

    /// Has an executor finish its tasks, move its blocks to others, and exit.
    pub async fn decommission(&self, executor: &BlockManagerId) -> Result<Decommissioned> {
        Ok(self.driver.decommission(executor).await?)
    }

    /// Tells the executors to exit, and closes the port.
    pub fn stop(&self) {
        self.driver.stop();
    }

    /// Has some executor's [`Work`](crate::Work) run each task, and gives one reply for each, in
    /// order. Dropping the future cancels them.
    pub async fn run_stage(&self, description: Bytes, tasks: Vec<Task>) -> Result<Vec<Bytes>> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        let stage = Stage { description, tasks, inputs: Vec::new(), is_repeatable: true };
        let (outputs, _) = self.run(Kind::Opaque, vec![stage], Arc::new(())).await?;
        let mut replies = Vec::new();
        for output in outputs {
            let mut pieces: Vec<_> = output.read().try_collect().await?;
            replies.push(if pieces.len() == 1 { pieces.remove(0) } else { pieces.concat().into() });
        }
        Ok(replies)
    }

    /// The outputs of the last stage. `owners` is kept until the last task has ended.
    pub(crate) async fn run(
        &self,
        kind: Kind,
        stages: Vec<Stage>,
        owners: Arc<dyn Any + Send + Sync>,
    ) -> Result<(Vec<Output>, Counts)> {
        let (job, mut failed) =
            Job::new(kind, stages, owners, &self.driver, &self.broadcasts).await?;
        let outputs = tokio::select! {
            biased;
            Some(error) = failed.recv() => return Err(error),
            // Ballista knows a task's failure only as text.
            outputs = self.scheduler.run(&job) => outputs.map_err(|error| failed.try_recv().unwrap_or(error))?,
            error = self.deserted() => return Err(error),
        };
        let counts = std::mem::take(&mut job.progress.lock().counts);
        let mut totals = self.counts.lock();
        counts.iter().for_each(|(name, count)| *totals.entry(name.clone()).or_default() += count);
        Ok((outputs, counts))
    }

    /// Ends once there has been no executor for too long.
    async fn deserted(&self) -> ClusterError {
        let any = |all: &[ExecutorInfo]| all.iter().any(|one| !one.is_leaving);
        loop {
            self.wait_for_executors(|all| !any(all)).await;
            tracing::warn!("a job is waiting for an executor to join {}", self.address());
            tokio::select! {
                biased;
                () = self.sleep(self.timeout) => return ClusterError::NoExecutors(self.timeout),
                joined = self.wait_for_executors(any) => if joined.is_empty() {
                    return ClusterError::scheduler("the driver has stopped");
                },
            }
        }
    }

    /// Needs no timer in the caller's runtime.
    pub(crate) fn sleep(&self, time: Duration) -> tokio::time::Sleep {
        let _runtime = self.driver.runtime().enter();
        tokio::time::sleep(time)
    }
}

fn cores_of(executors: &[ExecutorInfo]) -> usize {
    executors.iter().filter(|one| !one.is_leaving).map(|one| one.cores).sum()
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cluster").field(&self.address()).finish()
    }
}
