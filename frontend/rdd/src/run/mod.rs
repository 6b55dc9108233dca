//! Jobs, their stages, and their tasks.

mod attempt;
mod job;
pub(crate) mod locals;
mod record;
mod runner;
mod scheduler;
mod stage;

pub(crate) use attempt::{Attempt, Memo, Surroundings, catch_panic};
pub use job::Job;
pub(crate) use job::JobPlan;
pub(crate) use record::Caller;
pub use runner::{Stage, StageKind, StageRunner, Task, ThreadRunner};
pub(crate) use scheduler::{Losses, needed_rdds, refuse_nesting, run_tasks};
pub(crate) use stage::{Cancellation, CancelledTasks};
