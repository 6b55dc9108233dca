//! Runs a query again, on a new fill, when a disk or an executor has lost cached rows that no task can
//! compute alone. The last try reads the sources instead.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::utils::memory::get_record_batch_memory_size as size;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, execute_stream};
use futures::{Stream, StreamExt, TryStreamExt, stream};

use crate::planner::CachePlanner;
use crate::record::Job;
use crate::scan::CacheScanExec;
use crate::session::Purpose;
use crate::tap::Role;

type Plan = Arc<dyn ExecutionPlan>;

/// So much of a result is held back, since a query that has given no row can still begin again.
const HELD_BYTES: usize = 8 << 20;

#[derive(Debug)]
pub(crate) struct Replan {
    query: LogicalPlan,
    state: SessionState,
    planner: CachePlanner,
    held_bytes: usize,
}

impl Replan {
    /// `physical`, watched if it is a whole query that could need it. It then has one partition,
    /// since the partitions of two fills do not go together.
    pub fn over(
        mut physical: Plan,
        (query, state): (&LogicalPlan, &SessionState),
        planner: &CachePlanner,
    ) -> Result<Plan> {
        // A write may have done part of its work, and a fill tries again by itself.
        let is_query = !Purpose::of(state.config()).is_lineage
            && !matches!(
                query,
                LogicalPlan::Dml(_) | LogicalPlan::Copy(_) | LogicalPlan::Analyze(_)
            );
        let is_fragile = |node: &Plan| {
            Ok(node.downcast_ref::<CacheScanExec>().is_some_and(CacheScanExec::is_fragile))
        };
        if !is_query || !physical.exists(is_fragile)? {
            return Ok(physical);
        }
        if physical.output_partitioning().partition_count() > 1 {
            physical = Arc::new(CoalescePartitionsExec::new(physical));
        }
        // The next rows of an endless query may be long in coming.
        let held_bytes = if physical.boundedness().is_unbounded() { 0 } else { HELD_BYTES };
        let (query, state, planner) = (query.clone(), state.clone(), planner.clone());
        let replan = Self { query, state, planner, held_bytes };
        Ok(Role::Replan(Arc::new(replan)).over(physical))
    }

    pub fn watch(
        self: &Arc<Self>,
        batches: SendableRecordBatchStream,
        context: Arc<TaskContext>,
    ) -> SendableRecordBatchStream {
        let schema = batches.schema();
        let begun = Arc::clone(self).begin(batches, context);
        Box::pin(RecordBatchStreamAdapter::new(schema, stream::once(begun).try_flatten()))
    }

    /// Once a row has been given, it is too late to begin again.
    async fn begin(
        self: Arc<Self>,
        mut batches: SendableRecordBatchStream,
        context: Arc<TaskContext>,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let (mut attempts, mut held, mut held_bytes) = (1, Vec::new(), 0);
        loop {
            match (batches.next().await, self.planner.manager.upgrade()) {
                (Some(Err(error)), Some(manager)) if manager.may_try_again(&error, attempts) => {
                    tracing::warn!("{error}; the query is run again");
                    let job = Job::default();
                    let is_last = !manager.may_try_again(&error, attempts + 1);
                    let last_try = is_last.then(|| Purpose::last_try(&self.state));
                    let state = last_try.as_deref().unwrap_or(&self.state);
                    let plan = self.planner.plan(&self.query, &manager, state, &job).await?;
                    batches = execute_stream(plan, Arc::clone(&context))?;
                    (attempts, held, held_bytes) = (attempts + 1, Vec::new(), 0);
                }
                (Some(Ok(batch)), _) if held_bytes + size(&batch) < self.held_bytes => {
                    held_bytes += size(&batch);
                    held.push(Ok(batch));
                }
                (last, _) => {
                    let rest = last.is_some().then_some(batches);
                    held.extend(last);
                    return Ok(stream::iter(held).chain(stream::iter(rest).flatten()));
                }
            }
        }
    }
}
