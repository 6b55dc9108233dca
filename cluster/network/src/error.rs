//! What can go wrong, grouped by what the caller should do next.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;
use std::{io, iter};

use charcloth_storage_core::{BlockManagerId, StorageError};
use serde::{Deserialize, Serialize};

use crate::Secret;

/// A result whose error is a [`NetworkError`] unless stated.
pub type Result<T, E = NetworkError> = std::result::Result<T, E>;

/// A failure between processes. Each message includes its cause.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NetworkError {
    // Correct the settings or the program.
    /// The secret would be easy to guess.
    #[error("the cluster's secret must be at least {} bytes long", Secret::MIN_LEN)]
    WeakSecret,
    /// The other side has another secret.
    #[error("the call was refused, because its secret is not the cluster's")]
    WrongSecret,
    /// The other side runs another program, or another build of it.
    #[error("the call was refused, because the driver and its executors must run the same binary")]
    DifferentBinary,
    /// The settings cannot work.
    #[error("invalid network settings: {0}")]
    InvalidSettings(String),
    /// A message is longer than the limit.
    #[error("a message of {size} bytes is over the limit of {limit} (spark.rpc.message.maxSize)")]
    TooLarge {
        /// The message's length.
        size: usize,
        /// The longest that is allowed.
        limit: usize,
    },
    /// A message is not one that this side understands.
    #[error("malformed message: {0}")]
    Malformed(String),
    /// The handler of a request panicked.
    #[error("the request's handler panicked")]
    HandlerPanicked,
    /// An executor was asked to leave while decommissioning is off.
    #[error("decommissioning is off (spark.storage.decommission.enabled)")]
    DecommissionDisabled,

    // Try again, perhaps on another executor.
    /// The executor has gone, or was never a member.
    #[error("executor {0} was lost")]
    ExecutorLost(BlockManagerId),
    /// The executor is being decommissioned, and did not start the request.
    #[error("the executor is being decommissioned, and takes no new work")]
    Leaving,
    /// A connection could not be made, or broke.
    #[error("the connection failed: {0}")]
    Connection(String),
    /// The other side said nothing for too long.
    #[error("no answer came within {0:?}")]
    TimedOut(Duration),
    /// The other side could not do what it was asked.
    #[error("{0}")]
    Remote(String),

    // Give up.
    /// The driver went without stopping its executors.
    #[error("the driver was lost: {0}")]
    DriverLost(String),
    /// The driver, or this side's threads, have stopped.
    #[error("the cluster has stopped")]
    Stopped,

    // These never travel. They come last, because the wire numbers the others.
    /// The port could not be opened.
    #[serde(skip)]
    #[error("cannot listen on {0}: {1}")]
    Bind(String, io::Error),
    /// A certificate, a key or the running executable could not be read.
    #[serde(skip)]
    #[error("cannot read '{path}': {cause}", path = .0.display(), cause = .1)]
    File(PathBuf, io::Error),
    /// Threads could not be started.
    #[serde(skip)]
    #[error("cannot start the network's threads: {0}")]
    Threads(io::Error),
    /// This side's block manager failed.
    #[serde(skip)]
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl NetworkError {
    pub(crate) fn connection(error: impl Error) -> Self {
        Self::Connection(with_causes(&error))
    }

    /// The error in a form that can be sent to the other side.
    pub(crate) fn portable(self) -> Self {
        match self {
            Self::Storage(StorageError::Leaving) => Self::Leaving,
            Self::Bind(..) | Self::File(..) | Self::Threads(_) | Self::Storage(_) => {
                Self::Remote(self.to_string())
            }
            portable => portable,
        }
    }
}

impl From<NetworkError> for StorageError {
    fn from(error: NetworkError) -> Self {
        match error {
            NetworkError::Storage(error) => error,
            NetworkError::Leaving => Self::Leaving,
            other => Self::Unreachable(other.into()),
        }
    }
}

/// Tonic's own messages say little more than "transport error".
pub(crate) fn with_causes(error: &dyn Error) -> String {
    let causes = iter::successors(Some(error), |&error| error.source());
    let mut messages: Vec<_> = causes.map(ToString::to_string).collect();
    messages.dedup();
    messages.join(": ")
}
