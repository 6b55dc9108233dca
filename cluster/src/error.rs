//! What can go wrong, grouped by what the caller should do next.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use charcloth_broadcast::BroadcastError;
use charcloth_network::NetworkError;
use charcloth_storage_core::{BoxError, StorageError};
use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;

/// A result whose error is a [`ClusterError`] unless stated.
pub type Result<T, E = ClusterError> = std::result::Result<T, E>;

/// The failure of a cluster, or of a job on it. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    // Correct the query or its data.
    /// A task failed with this message.
    #[error("{0}")]
    Task(String),

    // Plan the job anew, and run it again.
    /// Part of a stage was lost that would not come out the same a second time.
    #[error("an executor was lost, with rows that cannot be computed again alone")]
    Interrupted,
    /// A task could not find a cached block.
    #[error("{0}")]
    InputLost(String),

    // Correct the cluster.
    /// No executor was there to run a job.
    #[error("the cluster has had no executor for {0:?}")]
    NoExecutors(Duration),
    /// A process could not be started.
    #[error("cannot start an executor: {0}")]
    Launch(io::Error),
    /// A process ended before it had joined.
    #[error("an executor ended before it had joined the driver ({0})")]
    EndedEarly(ExitStatus),
    /// Too few executors joined.
    #[error("only {joined} of {count} executors have joined the driver after {waited:?}")]
    NotJoined {
        /// How many did.
        joined: usize,
        /// How many were waited for.
        count: usize,
        /// For how long.
        waited: Duration,
    },
    /// Ballista gave the job up.
    #[error("the scheduler gave up: {0}")]
    Scheduler(String),
    /// A message could not be written or read.
    #[error("a message between the driver and an executor is malformed: {0}")]
    Malformed(BoxError),
    /// A port could not be opened, or a call failed.
    #[error(transparent)]
    Network(#[from] NetworkError),
    /// A task's output could not be written or read.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// A stage's description could not be broadcast or read.
    #[error(transparent)]
    Broadcast(#[from] Box<BroadcastError>),
}

impl ClusterError {
    /// The cluster's error inside `error`, if it has one.
    pub fn of(error: &DataFusionError) -> Option<&Self> {
        match error.find_root() {
            DataFusionError::External(cause) => cause.downcast_ref(),
            _ => None,
        }
    }

    /// Whether the job may succeed if it is planned anew.
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::Interrupted | Self::InputLost(_))
    }

    pub(crate) fn scheduler(cause: impl ToString) -> Self {
        Self::Scheduler(cause.to_string())
    }
}

impl From<ClusterError> for DataFusionError {
    fn from(error: ClusterError) -> Self {
        let own = match &error {
            ClusterError::Task(text) => as_datafusion_wrote_it(text),
            _ => None,
        };
        own.unwrap_or_else(|| Self::External(Box::new(error)))
    }
}

/// The error whose message this is, so that a query fails as it would in one process.
fn as_datafusion_wrote_it(text: &str) -> Option<DataFusionError> {
    let kinds: [fn(String) -> DataFusionError; 11] = [
        DataFusionError::Execution,
        DataFusionError::NotImplemented,
        DataFusionError::Plan,
        DataFusionError::ResourcesExhausted,
        |_| ArrowError::DivideByZero.into(),
        |cause| ArrowError::ArithmeticOverflow(cause).into(),
        |cause| ArrowError::CastError(cause).into(),
        |cause| ArrowError::ComputeError(cause).into(),
        |cause| ArrowError::CsvError(cause).into(),
        |cause| ArrowError::InvalidArgumentError(cause).into(),
        |cause| ArrowError::ParseError(cause).into(),
    ];
    kinds.iter().find_map(|kind| {
        Some(kind(text.strip_prefix(&kind(String::new()).strip_backtrace())?.to_owned()))
    })
}
