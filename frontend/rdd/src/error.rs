//! What can go wrong, grouped by what the caller should do next.

use std::io;

use charcloth_broadcast::BroadcastError;
use charcloth_storage_core::{BlockId, BoxError, StorageError, StorageLevel};

/// A result whose error is an [`RddError`] unless stated.
pub type Result<T, E = RddError> = std::result::Result<T, E>;

/// The failure of a job, or of a call that sets one up. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RddError {
    // Correct the program.
    /// An RDD was made from arguments that cannot work.
    #[error("{rdd} is invalid: {reason}")]
    Invalid {
        /// The RDD, and where it was made.
        rdd: String,
        /// What is wrong.
        reason: String,
    },
    /// The RDD is persisted at another level.
    #[error("{0} is persisted at {1:?}: unpersist it before giving it another level")]
    AlreadyPersisted(String, StorageLevel),
    /// A partitioner, or a caller, named a partition that does not exist.
    #[error("there is no partition {0} among {1}")]
    NoSuchPartition(usize, usize),
    /// An action was run from inside a task, where it could wait for its own thread.
    #[error("a job cannot run inside a task: join the RDDs, or collect one and broadcast it")]
    NestedJob,
    /// Records do not survive being turned into bytes and back.
    #[error("cannot serialize records of type {0}: {1}")]
    Serialization(&'static str, BoxError),
    /// There is nowhere to write a checkpoint.
    #[error("checkpoint() needs a folder: set spark.checkpoint.dir")]
    NoCheckpointFolder,
    /// A job cannot be described to another context, or rebuilt there.
    #[error("cannot rebuild the job elsewhere: {0}")]
    NotPortable(String),

    // The program's own code failed.
    /// A task failed on every attempt, and so did its job.
    #[error("the task for partition {partition} of {rdd} failed (attempts: {attempts}): {cause}")]
    Task {
        /// The last RDD of the task's stage.
        rdd: String,
        /// The task's partition.
        partition: usize,
        /// How often it ran.
        attempts: usize,
        /// The last failure.
        #[source]
        cause: Box<RddError>,
    },
    /// A fallible closure, or a received stream, gave this error.
    #[error(transparent)]
    User(BoxError),
    /// A closure panicked with this message.
    #[error("panicked: {0}")]
    Panic(String),

    // Correct the path or the files.
    /// The text is neither a path nor the URL of a known store.
    #[error("cannot use the path '{0}': {1}")]
    Path(String, BoxError),
    /// Nothing matches the path.
    #[error("no files match '{0}'")]
    NoFiles(String),
    /// The output folder is not empty.
    #[error("cannot save to '{0}': it exists already")]
    OutputExists(String),
    /// A file was changed or deleted after its RDD had listed it.
    #[error("source changed: '{0}' is no longer the file that was listed; make a new RDD")]
    SourceChanged(String),
    /// A file has a line, starting at this byte, that is not UTF-8.
    #[error("'{0}' is not UTF-8 text, in the line at byte {1}")]
    NotText(String, u64),
    /// A file could not be read or written.
    #[error("cannot use '{0}': {1}")]
    File(String, BoxError),

    // Data is gone.
    /// The output of a shuffle's map task was lost, each time that it was made.
    #[error("the output of map task {map} of shuffle {shuffle} is lost")]
    ShuffleLost {
        /// The shuffle.
        shuffle: u32,
        /// The map task.
        map: usize,
    },
    /// A cached partition was gone when a task on an executor came to read it.
    #[error("partition {partition} of RDD {rdd} is no longer cached")]
    PartitionLost {
        /// The RDD.
        rdd: u32,
        /// The partition.
        partition: usize,
    },
    /// A block of a received stream is gone, and nothing can compute it again.
    #[error("block {0} is lost, and a received stream cannot be computed again")]
    InputLost(BlockId),
    /// A block could not be written or read.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// A broadcast could not be made or read.
    #[error(transparent)]
    Broadcast(#[from] BroadcastError),
    /// An executor had an error that can travel only as this text.
    #[error("{0}")]
    Remote(String),

    // The context cannot run tasks.
    /// The executors could not be given their tasks, or their replies could not be read.
    #[error("cannot run tasks on the executors: {0}")]
    Executors(BoxError),
    /// A thread could not be started.
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    /// The stage runner dropped a task.
    #[error("a task was dropped before it had run")]
    Abandoned,
}

impl RddError {
    /// The error that a fallible closure or a received stream gave, if that is the cause and an `E`.
    /// Of an error on an executor only the text arrives.
    pub fn user_error<E: std::error::Error + 'static>(&self) -> Option<&E> {
        match self {
            Self::Task { cause, .. } => cause.user_error(),
            Self::User(error) => error.downcast_ref(),
            _ => None,
        }
    }

    /// A lost input is no task's fault. The others carry on, and the scheduler makes it again.
    pub(crate) fn is_loss(&self) -> bool {
        matches!(self, Self::ShuffleLost { .. } | Self::PartitionLost { .. })
    }

    pub(crate) fn user(error: impl Into<BoxError>) -> Self {
        Self::User(error.into())
    }
}
