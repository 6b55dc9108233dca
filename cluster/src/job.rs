//! A tree of stages, and what the driver knows of it while it runs.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use charcloth_broadcast::{Broadcast, BroadcastManager};
use charcloth_network::Driver;
use charcloth_storage_core::{BlockGroup, BlockId, BlockManagerId, Master};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::output::Output;
use crate::protocol::{Counts, Description, Kind};
use crate::{ClusterError, Result};

/// A larger description is broadcast, so that it reaches each executor once, and from its peers.
const LARGEST_INLINE_DESCRIPTION: usize = 64 << 10;

/// The work on one partition.
#[derive(Clone, Debug)]
pub struct Task {
    /// The partition, which the executor is told.
    pub partition: usize,
    /// The nodes that hold its input.
    pub preferred: Vec<BlockManagerId>,
}

#[derive(Clone)]
pub(crate) struct Stage {
    pub description: Bytes,
    pub tasks: Vec<Task>,
    /// The earlier stages of the job whose outputs each task reads.
    pub inputs: Vec<usize>,
    /// Whether a task that is run again gives the same rows.
    pub is_repeatable: bool,
}

/// Each task that is under way holds the job, so its blocks go after the last has been written.
pub(crate) struct Job {
    /// An RDD id, which names its shuffle blocks too.
    pub id: u32,
    pub kind: Kind,
    /// The last gives the results.
    pub stages: Vec<(Stage, Description)>,
    pub progress: Mutex<Progress>,
    failures: mpsc::UnboundedSender<ClusterError>,
    broadcasts: Vec<Broadcast<Bytes>>,
    driver: Arc<Driver>,
    /// Whatever owns the blocks that its tasks read and write.
    _owners: Arc<dyn Any + Send + Sync>,
}

#[derive(Default)]
pub(crate) struct Progress {
    pub has_ended: bool,
    /// By stage and task.
    pub launched: HashSet<(usize, usize)>,
    /// These two are by the number of the launch.
    pub running: HashMap<u64, BlockManagerId>,
    pub results: HashMap<u64, Output>,
    pub counts: Counts,
}

impl Job {
    /// The job, and the errors that end it.
    pub async fn new(
        kind: Kind,
        stages: Vec<Stage>,
        owners: Arc<dyn Any + Send + Sync>,
        driver: &Arc<Driver>,
        manager: &Arc<BroadcastManager>,
    ) -> Result<(Arc<Self>, mpsc::UnboundedReceiver<ClusterError>)> {
        let (failures, failed) = mpsc::unbounded_channel();
        let mut job = Self {
            id: driver.blocks().new_rdd_id(),
            kind,
            stages: Vec::new(),
            progress: Mutex::default(),
            failures,
            broadcasts: Vec::new(),
            driver: driver.clone(),
            _owners: owners,
        };
        for mut stage in stages {
            let bytes = std::mem::take(&mut stage.description);
            let description = if bytes.len() <= LARGEST_INLINE_DESCRIPTION {
                Description::Inline(bytes)
            } else {
                let broadcast =
                    manager.broadcast_serialized_only(Arc::new(bytes)).await.map_err(Box::new)?;
                job.broadcasts.push(broadcast.clone());
                Description::Broadcast(broadcast.descriptor().map_err(Box::new)?)
            };
            job.stages.push((stage, description));
        }
        Ok((Arc::new(job), failed))
    }

    pub fn fail(&self, error: ClusterError) {
        // Nobody listens once the job has ended.
        let _ = self.failures.send(error);
    }

    pub fn is_last(&self, stage: usize) -> bool {
        stage + 1 == self.stages.len()
    }

    pub fn output_block(&self, stage: usize, number: u64) -> BlockId {
        match self.is_last(stage) {
            true => BlockId::TaskResult { task: number },
            false => BlockId::ShuffleData { shuffle: self.id, map: number, reduce: 0 },
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let runtime = self.driver.runtime();
        for broadcast in &self.broadcasts {
            runtime.spawn(broadcast.removal());
        }
        if self.stages.len() > 1 {
            let (master, group) = (self.driver.master().clone(), BlockGroup::Shuffle(self.id));
            runtime.spawn(async move { master.discard_group(group).await });
        }
    }
}
