//! Turns the tasks that Ballista has placed into assignments for executors.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::execution_plans::ShuffleReaderExec;
use ballista_core::serde::protobuf::{MultiTaskDefinition, TaskStatus, UpdateTaskStatusParams};
use ballista_core::serde::scheduler::ExecutorMetadata;
use ballista_scheduler::state::executor_manager::ExecutorManager;
use ballista_scheduler::state::task_manager::TaskLauncher;
use charcloth_network::Driver;
use charcloth_storage_core::{BlockManagerId, BoxError};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::bytes::physical_plan_from_bytes_with_extension_codec;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::launch::{Launch, tell};
use super::skeleton::{self, StageExec};
use crate::ClusterError;
use crate::job::Job;
use crate::protocol::{Assignment, Location, Request};

pub(super) struct Launcher {
    pub runtime: Handle,
    /// Weak, because the driver's runtime holds Ballista, which holds this.
    driver: Weak<Driver>,
    jobs: Mutex<HashMap<u32, Arc<Job>>>,
    numbers: AtomicU64,
    context: Arc<TaskContext>,
    reports: mpsc::UnboundedSender<UpdateTaskStatusParams>,
}

impl Launcher {
    pub fn new(
        driver: &Arc<Driver>,
        context: Arc<TaskContext>,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<UpdateTaskStatusParams>) {
        let (reports, reported) = mpsc::unbounded_channel();
        let (runtime, driver) = (driver.runtime().clone(), Arc::downgrade(driver));
        let (jobs, numbers) = Default::default();
        (Arc::new(Self { runtime, driver, jobs, numbers, context, reports }), reported)
    }

    pub fn new_number(&self) -> u64 {
        self.numbers.fetch_add(1, Relaxed)
    }

    pub fn admit(&self, job: &Arc<Job>) {
        self.jobs.lock().insert(job.id, job.clone());
    }

    /// Launches no more of a job's tasks, and cancels those that run.
    pub fn end(&self, job: &Job) {
        self.jobs.lock().remove(&job.id);
        let mut progress = job.progress.lock();
        progress.has_ended = true;
        for (number, executor) in progress.running.drain() {
            if let Some(driver) = self.driver.upgrade() {
                self.runtime.spawn(tell(driver, executor, Request::Cancel(number)));
            }
        }
    }

    fn launch(&self, executor: &str, task: &MultiTaskDefinition) -> Result<(), BoxError> {
        let codec = skeleton::codec();
        let plan =
            physical_plan_from_bytes_with_extension_codec(&task.plan, &self.context, &*codec)?;
        let skeleton = StageExec::beneath(&plan).ok_or("the plan is no stage")?;
        let (job, place) = skeleton.name;
        let job = self.jobs.lock().get(&job).cloned().ok_or("the job has ended")?;
        let id = task.task_ids.first().ok_or("there is no task")?;
        let index =
            *id.global_output_partition_ids.first().ok_or("there is no partition")? as usize;
        let (stage, description) = &job.stages[place];

        let readers = skeleton.inputs.iter().map(reader_beneath);
        let readers = readers.collect::<Option<Vec<_>>>().ok_or("an input is not ready")?;
        let inputs = readers.iter().zip(&stage.inputs);
        let inputs = inputs.map(|(reader, &input)| locations(&job, input, reader));
        let number = self.new_number();
        let assignment = Assignment {
            number,
            kind: job.kind,
            description: description.clone(),
            partition: stage.tasks[index].partition,
            inputs: inputs.collect::<Result<_, _>>()?,
            output: job.output_block(place, number),
        };

        let executor: BlockManagerId = executor.parse()?;
        let mut progress = job.progress.lock();
        if !progress.launched.insert((place, index)) && !stage.is_repeatable {
            job.fail(ClusterError::Interrupted);
            return Err("its rows would not match those of the other tasks".into());
        }
        if progress.has_ended {
            return Err("the job has ended".into());
        }
        progress.running.insert(number, executor.clone());
        drop(progress);

        let launch = Launch {
            driver: self.driver.upgrade().ok_or("the driver has stopped")?,
            gives_result: job.is_last(place),
            input_stages: readers.iter().map(|reader| reader.stage_id).collect(),
            job,
            executor,
            index,
        };
        let status = TaskStatus {
            task_id: id.task_id,
            job_id: task.job_id.clone(),
            stage_id: task.stage_id,
            stage_attempt_num: task.stage_attempt_num,
            launch_time: task.launch_time,
            ..TaskStatus::default()
        };
        let reports = self.reports.clone();
        self.runtime.spawn(async move {
            let task_status =
                vec![TaskStatus { status: Some(launch.run(assignment).await), ..status }];
            reports.send(UpdateTaskStatusParams {
                executor_id: launch.executor.to_string(),
                task_status,
            })
        });
        Ok(())
    }
}

#[async_trait]
impl TaskLauncher for Launcher {
    /// Gives the jobs that Ballista is to fail.
    async fn launch_tasks(
        &self,
        executor: &ExecutorMetadata,
        tasks: Vec<MultiTaskDefinition>,
        _: &ExecutorManager,
    ) -> Result<HashSet<JobId>, BallistaError> {
        let refused = tasks.into_iter().filter(|task| {
            let launched = self.launch(&executor.id, task);
            launched
                .inspect_err(|cause| tracing::debug!("a task is not launched: {cause}"))
                .is_err()
        });
        Ok(refused.map(|task| task.job_id.into()).collect())
    }
}

fn reader_beneath(input: &Arc<dyn ExecutionPlan>) -> Option<&ShuffleReaderExec> {
    input.downcast_ref().or_else(|| reader_beneath(input.children().into_iter().next()?))
}

/// Where the tasks of a stage left their output. After a stage has been run again, Ballista lists
/// its older outputs too, and to read those would double rows.
fn locations(
    job: &Job,
    stage: usize,
    reader: &ShuffleReaderExec,
) -> Result<Vec<Location>, BoxError> {
    let runs = reader.partition.iter().flatten();
    let mut last = BTreeMap::new();
    for run in runs {
        let number = run.file_id.ok_or("an output has no number")?;
        let known =
            last.entry(run.partition_id.partition_id).or_insert((number, &run.executor_meta.id));
        *known = (number, &run.executor_meta.id).max(*known);
    }
    if last.len() != job.stages[stage].0.tasks.len() {
        return Err("an input lacks a task's output".into());
    }
    let location = |(number, node): (u64, &String)| {
        Ok(Location { node: node.parse()?, block: job.output_block(stage, number) })
    };
    last.into_values().map(location).collect()
}
