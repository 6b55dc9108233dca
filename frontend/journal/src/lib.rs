//! What jobs and caches have done lately. RDDs and tables write it, and the status page reads it.
//!
//! A [`Journal`] keeps the latest jobs, once it is asked to. Each cache has a [`CacheHistory`] of
//! why it was computed again. Both are bounded in size, and both tell `tracing` of each event.
//!
//! ```
//! use charcloth_journal::{JobKind, Journal, State};
//!
//! let journal = Journal::default();
//! journal.keep_jobs();
//! let job = journal.begin(JobKind::Action, None, || "count".into());
//! job.end(&Ok::<_, String>(()));
//! assert_eq!(journal.jobs()[0].state, State::Succeeded);
//! ```

mod history;
mod job;
mod journal;
mod recorder;

pub use history::{CacheHistory, Cause, Recomputation, Recomputations};
pub use job::{JobKind, JobRecord, MOST_STEPS, StageRecord, State, Step, TaskRecord};
pub use journal::{JobCounts, Journal};
pub use recorder::Recorder;
