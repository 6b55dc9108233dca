//! Why the command, or one statement at the prompt, stopped.

use std::io;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use rustyline::error::ReadlineError;
use tokio::task::JoinError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Whoever reads the results has had enough, as `head` does.
    #[error("standard output is closed")]
    ClosedPipe,
    #[error("cannot write the results: {0}")]
    Output(io::Error),
    #[error("cannot read {name}: {source}")]
    Input { name: String, source: io::Error },
    #[error("cannot read table {name} from {path}: {source}")]
    Table { name: String, path: String, source: charcloth::storage::BoxError },
    #[error(transparent)]
    Context(#[from] charcloth::Error),
    #[error(transparent)]
    Engine(#[from] DataFusionError),
    /// The engine's error, with its place in the statement.
    #[error("{0}")]
    Statement(String),
    #[error("the statement was cancelled")]
    Cancelled,
    #[error("the statement was cancelled, but is still stopping in the background")]
    StillStopping,
    #[error(transparent)]
    Format(#[from] ArrowError),
    #[error("the statement crashed: {0}")]
    Crash(#[from] JoinError),
    #[error("cannot read from the terminal: {0}")]
    Terminal(#[from] ReadlineError),
    #[error(transparent)]
    System(#[from] io::Error),
}

impl Failure {
    pub fn of_output(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Output(error),
        }
    }

    pub fn report(&self) {
        crate::tell(format!("error: {self}"));
    }
}
