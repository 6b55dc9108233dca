//! Ballista's scheduler, embedded in the driver. It is called directly, and has no port.

mod launch;
mod launcher;
mod locality;
mod members;
mod skeleton;

use std::collections::BTreeMap;
use std::sync::Arc;

use ballista_core::JobId;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::BallistaCodec;
use ballista_core::serde::protobuf::{SuccessfulJob, job_status};
use ballista_core::utils::{default_config_producer, default_session_builder};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::metrics::NoopMetricsCollector;
use ballista_scheduler::scheduler_server::SchedulerServer;
use charcloth_network::Driver;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use datafusion_proto::logical_plan::DefaultLogicalExtensionCodec;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::sync::mpsc;

use self::launcher::Launcher;
use self::locality::PreferHolders;
use crate::job::Job;
use crate::output::Output;
use crate::{ClusterError, ClusterSettings, Result};

type Ballista = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

/// For Ballista's own time-outs. The network says when an executor is lost.
const NEVER_SECONDS: u64 = 1 << 30;

pub(crate) struct Scheduler {
    ballista: Arc<Ballista>,
    launcher: Arc<Launcher>,
    /// Ballista copies it for each job, so it has no function in it.
    session: Arc<SessionContext>,
}

impl Scheduler {
    pub async fn start(driver: &Arc<Driver>, settings: &ClusterSettings) -> Result<Self> {
        let policy = PreferHolders::new(driver.executors(), settings.locality_wait);
        let config = SchedulerConfig {
            scheduling_policy: TaskSchedulingPolicy::PushStaged,
            task_distribution: TaskDistributionPolicy::Custom(Arc::new(policy)),
            task_max_failures: settings.max_task_failures,
            stage_max_failures: settings.max_stage_attempts,
            executor_timeout_seconds: NEVER_SECONDS,
            no_executors_grace_period_seconds: NEVER_SECONDS,
            finished_job_data_clean_up_interval_seconds: 1,
            finished_job_state_clean_up_interval_seconds: 1,
            // Its own client has no secret. The launcher cancels tasks, and jobs clean up.
            override_create_grpc_client_endpoint: Some(Arc::new(|_| {
                Err("executors are reached only through the launcher".into())
            })),
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_memory(
            config.scheduler_id.clone(),
            Arc::new(default_session_builder),
            Arc::new(default_config_producer),
        );
        let state = SessionStateBuilder::new().build();
        let session = Arc::new(SessionContext::new_with_state(state));
        let (launcher, reports) = Launcher::new(driver, session.task_ctx());
        let codec =
            BallistaCodec::new(Arc::new(DefaultLogicalExtensionCodec {}), skeleton::codec());
        let members = cluster.cluster_state();
        let mut ballista = Ballista::new_with_task_launcher(
            String::new(),
            cluster,
            codec,
            Arc::new(config),
            Arc::new(NoopMetricsCollector::default()),
            launcher.clone(),
        );
        let started = driver.runtime().spawn(async { ballista.init().await.map(|()| ballista) });
        let ballista = started.await.map_err(ClusterError::scheduler)?;
        let ballista = Arc::new(ballista.map_err(ClusterError::scheduler)?);
        driver.runtime().spawn(members::inform(
            ballista.clone(),
            members,
            driver.executors(),
            reports,
        ));
        Ok(Self { ballista, launcher, session })
    }

    /// A number that no task has.
    pub fn new_number(&self) -> u64 {
        self.launcher.new_number()
    }

    /// The outputs of the job's last stage. Dropping the future cancels the job.
    pub async fn run(&self, job: &Arc<Job>) -> Result<Vec<Output>> {
        self.launcher.admit(job);
        let mut submitted = Submitted { scheduler: self, job, unfinished: None };
        // Ballista drops a status that finds no room.
        let (subscriber, mut statuses) = mpsc::channel(1 << 16);
        let (session, plan) = (self.session.clone(), skeleton::of(job));
        let id = self.ballista.submit_physical_plan("", session, plan, Some(subscriber)).await;
        submitted.unfinished = Some(id.map_err(ClusterError::scheduler)?);
        while let Some(status) = statuses.recv().await {
            let outcome = match status.status {
                Some(job_status::Status::Successful(done)) => results(job, done),
                Some(job_status::Status::Failed(failed)) => {
                    Err(ClusterError::scheduler(failed.error.trim()))
                }
                _ => continue,
            };
            submitted.unfinished = None;
            return outcome;
        }
        Err(ClusterError::scheduler("the driver has stopped"))
    }
}

/// Ballista's list has an entry for every run of a task. Only the last of each counts.
fn results(job: &Job, done: SuccessfulJob) -> Result<Vec<Output>> {
    let runs = done.partition_location.into_iter();
    let last: BTreeMap<_, _> =
        runs.filter_map(|run| Some((run.partition_id?.partition_id, run.file_id?))).collect();
    let mut results = std::mem::take(&mut job.progress.lock().results);
    let outputs: Vec<_> = last.values().filter_map(|number| results.remove(number)).collect();
    match job.stages.last() {
        Some((stage, _)) if stage.tasks.len() == outputs.len() => Ok(outputs),
        _ => Err(ClusterError::scheduler("a task's result is missing")),
    }
}

/// Ends whatever is left of a job.
struct Submitted<'a> {
    scheduler: &'a Scheduler,
    job: &'a Job,
    unfinished: Option<JobId>,
}

impl Drop for Submitted<'_> {
    fn drop(&mut self) {
        let Scheduler { ballista, launcher, .. } = self.scheduler;
        launcher.end(self.job);
        if let (Some(id), ballista) = (self.unfinished.take(), ballista.clone()) {
            launcher.runtime.spawn(async move { ballista.cancel_job(id).await });
        }
    }
}
