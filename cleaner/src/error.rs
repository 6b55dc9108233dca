//! What can keep a cleaner from starting.

use std::io;

/// Why a [`ContextCleaner`](crate::ContextCleaner) did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CleanerError {
    /// The cleaner would sweep without a pause.
    #[error("the cleaner's periodic interval must be longer than zero")]
    ZeroInterval,
    /// The system refused the cleaner its thread, or that thread its event loop.
    #[error("cannot start the cleaner's thread: {0}")]
    Thread(#[from] io::Error),
}
