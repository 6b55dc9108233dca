//! Sends one task, and turns its reply into a status for Ballista.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::task_status::Status;
use ballista_core::serde::protobuf::{ShuffleWritePartition, SuccessfulTask};
use charcloth_network::Driver;
use charcloth_storage_core::BlockManagerId;

use crate::ClusterError;
use crate::job::Job;
use crate::output::Output;
use crate::protocol::{Assignment, Failure, Location, Reply, Request, from_bytes, to_bytes};

/// How long a failed call waits to be explained by the loss of its executor. Until then Ballista
/// would use up the task's tries on that same executor.
const LOSS_NOTICED_WITHIN: Duration = Duration::from_secs(1);

/// Nothing comes of a failure, since the executor is then gone with whatever it held.
pub(super) async fn tell(driver: Arc<Driver>, executor: BlockManagerId, request: Request) {
    if let Ok(request) = to_bytes(&request) {
        let _ = driver.call(&executor, request).await;
    }
}

/// One run of one task.
pub(super) struct Launch {
    pub driver: Arc<Driver>,
    pub job: Arc<Job>,
    pub executor: BlockManagerId,
    /// The task's place in its stage.
    pub index: usize,
    pub gives_result: bool,
    /// Ballista's ids for the stages that it reads.
    pub input_stages: Vec<usize>,
}

impl Launch {
    pub async fn run(&self, assignment: Assignment) -> Status {
        let number = assignment.number;
        let outcome = self.call(assignment).await;
        self.job.progress.lock().running.remove(&number);
        let error = match outcome {
            Ok(Ok(())) => {
                let (partition_id, file_id) = (self.index as u64, Some(number));
                return Status::Successful(SuccessfulTask {
                    executor_id: self.executor.to_string(),
                    partitions: vec![ShuffleWritePartition {
                        partition_id,
                        file_id,
                        ..Default::default()
                    }],
                    ..SuccessfulTask::default()
                });
            }
            Ok(Err(failure)) => self.explain(failure),
            Err(error) => {
                let mut executors = self.driver.executors();
                let lost = executors.wait_for(|all| all.iter().all(|one| one.id != self.executor));
                let _ = tokio::time::timeout(LOSS_NOTICED_WITHIN, lost).await;
                // Ballista tries a task again only after an I/O error.
                io::Error::other(error.to_string()).into()
            }
        };
        Status::Failed(error.into())
    }

    async fn call(&self, assignment: Assignment) -> crate::Result<Result<(), Failure>> {
        let (number, block) = (assignment.number, assignment.output.clone());
        let reply = self.driver.call(&self.executor, to_bytes(&Request::Run(assignment))?).await?;
        let done = match from_bytes::<Reply>(&reply)? {
            Ok(done) => done,
            Err(failure) => return Ok(Err(failure)),
        };
        let result = match done.result {
            Some(sections) => Some(Output::Inline(sections)),
            None if self.gives_result => {
                let from = Location { node: self.executor.clone(), block: block.clone() };
                let fetched = Output::fetch(self.driver.blocks(), from).await;
                tell(self.driver.clone(), self.executor.clone(), Request::Discard(block)).await;
                Some(fetched?)
            }
            None => None,
        };
        let mut progress = self.job.progress.lock();
        progress.results.extend(result.map(|result| (number, result)));
        for (name, count) in done.counts {
            *progress.counts.entry(name).or_default() += count;
        }
        Ok(Ok(()))
    }

    /// What Ballista is to make of a failure. One that it cannot mend ends the job first.
    fn explain(&self, failure: Failure) -> BallistaError {
        let text = failure.to_string();
        match failure {
            Failure::Fetch { input, node, .. } if input < self.input_stages.len() => {
                return BallistaError::FetchFailed(
                    node.to_string(),
                    self.input_stages[input],
                    0,
                    text,
                );
            }
            Failure::Fetch { .. } | Failure::Transient(_) => return io::Error::other(text).into(),
            Failure::InputLost(cause) => self.job.fail(ClusterError::InputLost(cause)),
            Failure::Fatal(cause) => self.job.fail(ClusterError::Task(cause)),
        }
        BallistaError::General(text)
    }
}
