//! The cache in physical planning: pins each entry that a query reads to one snapshot.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::Transformed;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{LogicalPlan, TableSource};
use datafusion::physical_plan::ExecutionPlan;
use futures::future::try_join_all;

use crate::entry::Entry;
use crate::error::CacheError;
use crate::manager::CacheManager;
use crate::plan::{CachedTable, for_each_node};
use crate::scan::SnapshotTable;
use crate::session::Purpose;
use crate::source::provider_as;
use crate::tap::Role;
use crate::write::Writes;

/// Wraps the session's own planner.
#[derive(Debug)]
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
        let is_explain = matches!(plan, LogicalPlan::Explain(_));
        let explaining = is_explain.then(|| Purpose::Explain.apply(state));
        let state = explaining.as_deref().unwrap_or(state);

        let mut entries: Vec<Arc<Entry>> = Vec::new();
        let mut writes = Writes::new(Weak::clone(&self.manager));
        for_each_node(plan, |node| {
            let new = entry_read_by(node).filter(|e| entries.iter().all(|seen| seen.id != e.id));
            entries.extend(new.cloned());
            writes.note(node)
        })?;
        let pinned = pin(plan, &entries, &manager, state).await?;
        let plan = pinned.as_ref().unwrap_or(plan);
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

fn entry_read_by(node: &LogicalPlan) -> Option<&Arc<Entry>> {
    match node {
        LogicalPlan::TableScan(scan) => provider_as(scan.source.as_ref()).map(CachedTable::entry),
        _ => None,
    }
}

/// `plan` with one snapshot behind all scans of each entry, or `None` if it reads no entry.
async fn pin(
    plan: &LogicalPlan,
    entries: &[Arc<Entry>],
    manager: &CacheManager,
    state: &SessionState,
) -> Result<Option<LogicalPlan>> {
    if entries.is_empty() {
        return Ok(None);
    }
    let tables = try_join_all(entries.iter().map(|e| snapshot_table(e, manager, state))).await?;
    let pinned = plan.clone().transform_up_with_subqueries(|mut node| {
        let table = entry_read_by(&node)
            .and_then(|read| entries.iter().position(|entry| entry.id == read.id))
            .and_then(|position| tables[position].clone());
        let (LogicalPlan::TableScan(scan), Some(table)) = (&mut node, table) else {
            return Ok(Transformed::no(node));
        };
        scan.source = table;
        Ok(Transformed::yes(node))
    })?;
    Ok(Some(pinned.data))
}

/// Lets a scan have a nullable column that the query above it was told is not.
fn allow_widening(state: &SessionState) -> Box<SessionState> {
    let mut state = Box::new(state.clone());
    state.config_mut().options_mut().execution.skip_physical_aggregate_schema_check = true;
    state
}

/// The table that this query reads for `entry`, or `None` if it must run the lineage.
async fn snapshot_table(
    entry: &Entry,
    manager: &CacheManager,
    state: &SessionState,
) -> Result<Option<Arc<dyn TableSource>>> {
    let snapshot = if Purpose::of(state.config()) == Purpose::Explain || entry.is_removed() {
        entry.filled().map(|filled| Arc::clone(&filled.snapshot))
    } else {
        match manager.snapshot(entry, entry.level(), state).await {
            Ok(snapshot) => {
                entry.count_hit();
                Some(snapshot)
            }
            Err(error) if CacheError::is_fatal(&error) => return Err(error),
            // Its lineage would give other values than the ones it holds.
            Err(error) if entry.key.is_volatile && entry.filled().is_some() => return Err(error),
            // The fill may have failed on a row or column that this query does not need.
            Err(error) => {
                tracing::warn!(
                    "could not fill '{}', so it is read uncached: {error}",
                    entry.name()
                );
                None
            }
        }
    };
    Ok(snapshot.map(|snapshot| {
        let pruning = manager.settings().partition_pruning;
        provider_as_source(Arc::new(SnapshotTable::new(entry.name(), snapshot, pruning)))
    }))
}
