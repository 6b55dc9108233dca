//! Pins each entry that a query reads to one snapshot.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use futures::future::try_join_all;

use crate::entry::Entry;
use crate::error::CacheError;
use crate::manager::CacheManager;
use crate::plan::{CachedTable, for_each_node, narrow};
use crate::scan::SnapshotTable;
use crate::session::Purpose;
use crate::snapshot::Snapshot;
use crate::source::provider_as;

fn entry_read_by(node: &LogicalPlan) -> Option<&Arc<Entry>> {
    match node {
        LogicalPlan::TableScan(scan) => provider_as(scan.source.as_ref()).map(CachedTable::entry),
        _ => None,
    }
}

pub(crate) fn entries_read_by(plan: &LogicalPlan) -> Result<Vec<Arc<Entry>>> {
    let mut entries: Vec<Arc<Entry>> = Vec::new();
    for_each_node(plan, |node| {
        let new = entry_read_by(node).filter(|new| !is_among(new, &entries));
        entries.extend(new.cloned());
        Ok(())
    })?;
    Ok(entries)
}

fn is_among(entry: &Entry, entries: &[Arc<Entry>]) -> bool {
    entries.iter().any(|other| other.id == entry.id)
}

/// `plan` with one snapshot behind all scans of each entry, or `None` if it reads no entry.
///
/// It has been matched with `matched` already. Here it also comes to read entries that cover more
/// than it asks for, but only those that have their rows, so that they add no error to it.
pub(crate) async fn pin(
    plan: &LogicalPlan,
    matched: &[Arc<Entry>],
    manager: &CacheManager,
    state: &SessionState,
) -> Result<Option<LogicalPlan>> {
    let purpose = Purpose::of(state.config());
    let mut wider = manager.registry.entries();
    // An entry covers its own lineage, which is planned because it has no rows.
    let has_rows =
        |entry: &Entry| entry.filled().is_some_and(|filled| !filled.snapshot.is_absent());
    wider.retain(|entry| entry.key.coverage.is_some() && (!purpose.is_lineage || has_rows(entry)));
    let mut narrowed = narrow(plan, &wider, state)?;
    let mut entries = narrowed.as_ref().map_or(Ok(matched.to_vec()), entries_read_by)?;
    if entries.is_empty() {
        return Ok(None);
    }

    // Entries can cover each other, so a fill that waited for a wider one could wait for ever.
    let may_fill = |entry| !purpose.is_lineage || is_among(entry, matched);
    let found = try_join_all(entries.iter().map(|e| snapshot(e, may_fill(e), manager, state)));
    let found = entries.iter().zip(found.await?);
    let mut snapshots: HashMap<_, _> = found.filter_map(|(e, rows)| Some((e.id, rows?))).collect();
    // The uncached plan has the source's exact statistics and its order.
    snapshots.retain(|_, snapshot| !snapshot.is_absent());
    if narrowed.is_some() && snapshots.len() < entries.len() && !purpose.is_explain {
        entries.retain(|entry| snapshots.contains_key(&entry.id));
        narrowed = narrow(plan, &entries, state)?;
    }

    let pruning = manager.settings().partition_pruning;
    let plan = narrowed.unwrap_or_else(|| plan.clone());
    let pinned = plan.transform_up_with_subqueries(|mut node| {
        if let LogicalPlan::TableScan(scan) = &mut node
            && let Some(cached) = provider_as::<CachedTable>(scan.source.as_ref())
            && let Some(snapshot) = snapshots.get(&cached.entry().id)
        {
            let table = SnapshotTable::new(cached.entry().name(), Arc::clone(snapshot), pruning);
            scan.projection = cached.stored(scan.projection.as_ref());
            scan.source = provider_as_source(Arc::new(table));
            return Ok(Transformed::yes(node));
        }
        Ok(Transformed::no(node))
    })?;
    Ok(Some(pinned.data))
}

/// The rows that this query reads for `entry`, or `None` if it must do without.
async fn snapshot(
    entry: &Entry,
    may_fill: bool,
    manager: &CacheManager,
    state: &SessionState,
) -> Result<Option<Arc<Snapshot>>> {
    let purpose = Purpose::of(state.config());
    if purpose.is_last_try && !entry.key.is_volatile {
        return Ok(None);
    }
    if purpose.is_explain || entry.is_removed() {
        return Ok(entry.filled().map(|filled| Arc::clone(&filled.snapshot)));
    }
    let found = if may_fill {
        manager.snapshot(entry, entry.level(), state).await.map(Some)
    } else {
        let current = manager.current(entry, state).await;
        current.map(|filled| filled.map(|filled| Arc::clone(&filled.snapshot)))
    };
    match found {
        Ok(snapshot) => Ok(snapshot.inspect(|_| entry.count_hit())),
        Err(error) if CacheError::is_fatal(&error) => Err(error),
        // Its lineage would give other values than the ones it holds.
        Err(error) if entry.key.is_volatile && entry.filled().is_some() => Err(error),
        // The fill may have failed on a row or column that this query does not need.
        Err(error) => {
            tracing::warn!("could not fill '{}', so it is read uncached: {error}", entry.name());
            Ok(None)
        }
    }
}
