//! The cache in physical planning: reads are pinned, and writes are watched.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;

use crate::manager::CacheManager;
use crate::pin::{entries_read_by, pin};
use crate::plan::for_each_node;
use crate::record::Job;
use crate::replan::Replan;
use crate::session::{Purpose, whole};
use crate::tap::Role;
use crate::write::Writes;

/// Wraps the session's own planner.
#[derive(Clone, Debug)]
pub(crate) struct CachePlanner {
    pub manager: Weak<CacheManager>,
    pub inner: Arc<dyn QueryPlanner + Send + Sync>,
}

#[async_trait]
impl QueryPlanner for CachePlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let state = session.as_any().downcast_ref::<SessionState>();
        let (Some(manager), Some(state)) = (self.manager.upgrade(), state) else {
            return self.inner.create_physical_plan(plan, session).await;
        };
        let job = Job::of_plan(plan, &manager, state);
        let physical = self.plan(plan, &manager, state, &job).await;
        job.follow(physical.and_then(|physical| Replan::over(physical, (plan, state), self)))
    }
}

impl CachePlanner {
    pub async fn plan(
        &self,
        plan: &LogicalPlan,
        manager: &CacheManager,
        state: &SessionState,
        job: &Job,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let is_explain = matches!(plan, LogicalPlan::Explain(_));
        let explaining = is_explain.then(|| Purpose::explain(state));
        let state = explaining.as_deref().unwrap_or(state);

        let mut writes = Writes::new(Weak::clone(&self.manager));
        for_each_node(plan, |node| writes.note(node))?;
        let entries = entries_read_by(plan)?;
        let pinned = pin(plan, &entries, manager, whole(state).as_deref().unwrap_or(state)).await?;
        let plan = pinned.as_ref().unwrap_or(plan);
        job.describe(plan);
        let lenient = entries.iter().any(|e| e.key.is_widened).then(|| allow_widening(state));
        let state = lenient.as_deref().unwrap_or(state);

        let writes = Arc::new(writes);
        let _reset = writes.guard_planning();
        let physical = self.inner.create_physical_plan(plan, state).await?;
        if is_explain || writes.is_empty() {
            return Ok(physical);
        }
        Ok(Role::Reset(writes).over(physical))
    }
}

/// Lets a scan have a nullable column that the query above it was told is not.
fn allow_widening(state: &SessionState) -> Box<SessionState> {
    let mut state = Box::new(state.clone());
    state.config_mut().options_mut().execution.skip_physical_aggregate_schema_check = true;
    state
}
