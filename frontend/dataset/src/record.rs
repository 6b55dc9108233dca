//! Telling the journal of queries and fills.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, ready};

use charcloth_journal::{JobKind, Journal, Recorder, Step};
use charcloth_storage_core::StorageLevel;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::DataFrame;
use futures::{StreamExt, stream};

use crate::entry::Entry;
use crate::manager::CacheManager;
use crate::session::Purpose;
use crate::steps::steps;
use crate::tap::Role;

type Plan = Arc<dyn ExecutionPlan>;

/// The SQL of a frame. It travels in the frame's session.
struct Title(String);

/// A query or a fill. That of a fill travels in the session, to the planner.
#[derive(Clone, Debug, Default)]
pub(crate) struct Job {
    pub recorder: Recorder,
    /// The step that a fill adds to its plan.
    stored: Option<Step>,
}

impl CacheManager {
    /// Tells `journal` of queries and fills from now on. Only the first call counts.
    pub fn record_in(&self, journal: Arc<Journal>) {
        self.journal.get_or_init(|| journal);
    }

    /// `frame`, which the journal will know by the SQL that it was planned from.
    pub fn titled(&self, frame: DataFrame, sql: &str) -> Result<DataFrame> {
        if self.listening_journal().is_none() {
            return Ok(frame);
        }
        let (mut state, plan) = frame.into_parts();
        // Its options may hold credentials.
        let is_copy = plan.exists(|node| Ok(matches!(node, LogicalPlan::Copy(_))))?;
        let title = if is_copy { "COPY" } else { sql.trim() };
        state.config_mut().set_extension(Arc::new(Title(title.to_owned())));
        Ok(DataFrame::new(state, plan))
    }

    fn listening_journal(&self) -> Option<&Arc<Journal>> {
        self.journal.get().filter(|journal| journal.is_listening())
    }
}

impl Job {
    /// Begins a fill, whose plan will be made in `state`.
    pub fn of_fill(
        entry: &Entry,
        level: StorageLevel,
        manager: &CacheManager,
        state: &mut SessionState,
    ) -> Self {
        let Some(journal) = manager.listening_journal() else { return Self::default() };
        let name = entry.name();
        let recorder = journal.begin(JobKind::Fill, None, || name.clone().into());
        let (name, cached) = (Some(name), Some(level));
        let stored = Some(Step { operation: "Cache", name, cached, ..Step::default() });
        let job = Self { recorder, stored };
        state.config_mut().set_extension(Arc::new(job.clone()));
        job
    }

    /// Begins the query that `plan` is, or finds the fill that it is for.
    pub fn of_plan(plan: &LogicalPlan, manager: &CacheManager, state: &SessionState) -> Self {
        let Some(journal) = manager.listening_journal() else { return Self::default() };
        if Purpose::of(state.config()).is_lineage {
            return state.config().get_extension().map(Arc::unwrap_or_clone).unwrap_or_default();
        }
        let has_no_work = match plan {
            LogicalPlan::EmptyRelation(empty) => empty.schema.fields().is_empty(),
            _ => matches!(plan, LogicalPlan::Explain(_)),
        };
        if has_no_work {
            return Self::default();
        }
        let sql = state.config().get_extension::<Title>();
        let title = || sql.map_or("DataFrame".into(), |sql| sql.0.clone().into());
        Self { recorder: journal.begin(JobKind::Query, None, title), stored: None }
    }

    /// Gives it the steps of a plan whose caches have been pinned.
    pub fn describe(&self, plan: &LogicalPlan) {
        self.recorder.describe(|| steps(plan, self.stored.clone()));
    }

    /// Has a query end with its plan's rows. A fill is ended by whoever began it.
    pub fn follow(self, planned: Result<Plan>) -> Result<Plan> {
        if !self.recorder.is_heard() || self.stored.is_some() {
            return planned;
        }
        let plan = planned.inspect_err(|error| self.recorder.end(&Err::<(), _>(error)))?;
        let unfinished = plan.output_partitioning().partition_count().into();
        Ok(Role::Record(Arc::new(Running { recorder: self.recorder, unfinished })).over(plan))
    }
}

/// A query that has been planned.
#[derive(Debug)]
pub(crate) struct Running {
    recorder: Recorder,
    /// The partitions of its result that have not been read to their end.
    unfinished: AtomicUsize,
}

impl Running {
    pub fn watch(
        self: &Arc<Self>,
        started: Result<SendableRecordBatchStream>,
    ) -> Result<SendableRecordBatchStream> {
        let mut batches = started.inspect_err(|error| self.recorder.end(&Err::<(), _>(error)))?;
        let (schema, query) = (batches.schema(), Arc::clone(self));
        let watched = stream::poll_fn(move |context| {
            let batch = ready!(batches.poll_next_unpin(context));
            match &batch {
                Some(failure @ Err(_)) => query.recorder.end(failure),
                None if query.unfinished.fetch_sub(1, Relaxed) == 1 => {
                    query.recorder.end(&Result::<()>::Ok(()));
                }
                _ => {}
            }
            Poll::Ready(batch)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, watched.fuse())))
    }
}
