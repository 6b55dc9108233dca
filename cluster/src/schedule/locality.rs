//! Gives each task to a node that holds its blocks, and to any other if it has waited too long.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::serde::protobuf::AvailableVcores;
use ballista_core::serde::scheduler::TaskKey;
use ballista_scheduler::cluster::{BoundTask, DistributionPolicy};
use ballista_scheduler::state::execution_graph::{TaskDescription, create_task_info};
use ballista_scheduler::state::execution_stage::RunningStage;
use ballista_scheduler::state::task_manager::JobInfoCache;
use charcloth_network::ExecutorInfo;
use charcloth_storage_core::BlockManagerId;
use datafusion::error::Result;
use tokio::sync::watch;

use super::skeleton::StageExec;

#[derive(Debug)]
pub(super) struct PreferHolders {
    executors: watch::Receiver<Vec<ExecutorInfo>>,
    wait: Duration,
    /// Moves on with each task, so that small tables do not all land on one executor.
    turn: AtomicUsize,
}

/// An executor that takes tasks.
struct Offer {
    id: BlockManagerId,
    name: String,
    free_cores: usize,
}

impl PreferHolders {
    pub fn new(executors: watch::Receiver<Vec<ExecutorInfo>>, wait: Duration) -> Self {
        Self { executors, wait, turn: AtomicUsize::new(0) }
    }

    /// Ballista's own count of free cores misses those of a stage that it rolls back, and would run
    /// down. So tasks take none from it, and the running ones are counted afresh.
    async fn offers(
        &self,
        known: HashSet<&str>,
        jobs: &HashMap<JobId, JobInfoCache>,
    ) -> Vec<Offer> {
        let mut running = HashMap::<_, usize>::new();
        for job in jobs.values() {
            for task in job.execution_graph.read().await.running_tasks() {
                *running.entry(task.executor_id).or_default() += 1;
            }
        }
        let executors = self.executors.borrow();
        let offers = executors.iter().filter(|one| !one.is_leaving).map(|one| {
            let name = one.id.to_string();
            let free_cores = one.cores.saturating_sub(*running.get(&name).unwrap_or(&0));
            Offer { id: one.id.clone(), name, free_cores }
        });
        offers.filter(|offer| known.contains(offer.name.as_str())).collect()
    }

    /// Takes the tasks that can start from the stage's queue, each with its executor's name.
    fn place(&self, stage: &mut RunningStage, offers: &mut [Offer]) -> Vec<(usize, String)> {
        let Some(skeleton) = StageExec::beneath(&stage.plan) else { return Vec::new() };
        let mut since = skeleton.waiting_since.lock();
        let since = since.get_or_insert_with(Instant::now);
        let (mut waiting, mut placed) = (stage.pending.next_slice(usize::MAX), Vec::new());
        waiting.retain(|&task| {
            let preferred = &skeleton.preferred[task];
            let holder = self.take_core(offers, |offer| preferred.contains(&offer.id));
            holder.map(|name| placed.push((task, name))).is_none()
        });
        if !placed.is_empty() {
            *since = Instant::now();
        }
        let is_patient = since.elapsed() < self.wait;
        waiting.retain(|&task| {
            let preferred = &skeleton.preferred[task];
            (is_patient && offers.iter().any(|offer| preferred.contains(&offer.id)))
                || self.take_core(offers, |_| true).map(|name| placed.push((task, name))).is_none()
        });
        stage.pending.reschedule(waiting);
        placed
    }

    /// The least busy of the executors that `suits`.
    fn take_core(&self, offers: &mut [Offer], suits: impl Fn(&Offer) -> bool) -> Option<String> {
        let (turn, count) = (self.turn.load(Relaxed), offers.len());
        let open =
            offers.iter_mut().enumerate().filter(|(_, one)| one.free_cores > 0 && suits(one));
        let (_, offer) =
            open.max_by_key(|(place, one)| (one.free_cores, (place + turn) % count))?;
        self.turn.fetch_add(1, Relaxed);
        offer.free_cores -= 1;
        Some(offer.name.clone())
    }
}

#[async_trait]
impl DistributionPolicy for PreferHolders {
    async fn bind_tasks(
        &self,
        budgets: Vec<&mut AvailableVcores>,
        jobs: Arc<HashMap<JobId, JobInfoCache>>,
    ) -> Result<Vec<BoundTask>> {
        let known = budgets.iter().map(|budget| budget.executor_id.as_str()).collect();
        let mut offers = self.offers(known, &jobs).await;
        let mut oldest_first: Vec<_> = jobs.iter().collect();
        oldest_first.sort_by_key(|(id, _)| *id);
        let mut bound = Vec::new();
        for (id, job) in oldest_first {
            let (mut graph, mut seen) = (job.execution_graph.write().await, Vec::new());
            while offers.iter().any(|offer| offer.free_cores > 0)
                && let Some(stage) = graph.fetch_running_stage(&seen)
            {
                seen.push(stage.stage_id);
                for (task, executor) in self.place(stage, &mut offers) {
                    bound.push(bind(id, stage, task, executor));
                }
            }
        }
        Ok(bound)
    }

    fn name(&self) -> &str {
        "prefer_holders"
    }
}

fn bind(job: &JobId, stage: &mut RunningStage, task: usize, executor: String) -> BoundTask {
    let task_id = stage.task_infos.len();
    let mut info = create_task_info(executor.clone(), task_id);
    info.global_input_partition_ids = vec![task];
    stage.task_infos.push(info);
    let description = TaskDescription {
        session_id: String::new(),
        key: TaskKey { job_id: job.clone(), stage_id: stage.stage_id, task_id },
        stage_attempt_num: stage.stage_attempt_num,
        task_attempt: stage.task_failure_numbers[task],
        global_input_partition_ids: vec![task],
        vcores_consumed: 0,
        plan: stage.plan.clone(),
        session_config: stage.session_config.clone(),
    };
    (executor, description)
}
