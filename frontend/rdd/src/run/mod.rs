//! Jobs, their stages, and their tasks.

mod attempt;
mod job;
pub(crate) mod locals;
mod runner;
mod scheduler;
mod stage;

pub(crate) use attempt::Attempt;
pub use job::Job;
pub use runner::{Stage, StageKind, StageRunner, Task, ThreadRunner};
pub(crate) use scheduler::run_tasks;
pub(crate) use stage::CancelledTasks;
