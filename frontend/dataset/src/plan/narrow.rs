//! Serves a query on a table from a cached filter or projection of that table.
//!
//! This runs on optimised plans, where each scan has its own filters and only the columns that
//! are needed, whatever joins and aggregates lie above it.

mod implication;
mod selection;

use std::cmp::Reverse;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, ExprSchemable, Filter, LogicalPlan, Projection, TableProviderFilterPushDown,
    TableScanBuilder,
};

use super::rule::{asks_for_file_position, edits_in_place};
use super::{CachedTable, for_each_expr, for_each_node};
use crate::entry::Entry;
use crate::scan::filter_pushdown;
use crate::settings::Semantics;
use implication::{implies, is_same};
use selection::Selection;

/// Which rows and columns of a table an entry holds.
pub(crate) struct Coverage {
    /// Its outputs are the stored columns, in order.
    selection: Selection,
    /// Whether each stored column has the type, nullability and metadata of its expression.
    is_faithful: Vec<bool>,
    /// The optimizer folds constants by these.
    semantics: Semantics,
}

impl Coverage {
    /// `None` unless the analysed `plan` only filters and projects one table.
    pub fn of(plan: &LogicalPlan, state: &SessionState) -> Option<Self> {
        Selection::scan_beneath(plan)?;
        let optimised = state.optimizer().optimize(plan.clone(), state, |_, _| {}).ok()?;
        let selection = Selection::of(&optimised).filter(|held| held.fetch.is_none())?;
        let table = DFSchema::try_from(selection.source.table().schema()).ok()?;
        let is_faithful =
            selection.outputs.iter().zip(plan.schema().fields()).map(|(expr, stored)| {
                expr.to_field(&table).is_ok_and(|(_, made)| {
                    (made.data_type(), made.is_nullable(), made.metadata())
                        == (stored.data_type(), stored.is_nullable(), stored.metadata())
                })
            });
        let is_faithful = is_faithful.collect();
        Some(Self { selection, is_faithful, semantics: Semantics::of(state) })
    }

    /// `expr` over the stored columns of `entry`, if they are enough for it.
    fn translate(&self, expr: &Expr, entry: &Entry) -> Option<Expr> {
        let mut is_covered = true;
        let translated = expr.clone().transform_down(|part| {
            let mut outputs = self.selection.outputs.iter().zip(&self.is_faithful);
            let Some(place) = outputs.position(|(stored, &ok)| ok && is_same(stored, &part)) else {
                is_covered &= !matches!(part, Expr::Column(_));
                return Ok(Transformed::no(part));
            };
            let name = entry.key.stored_schema.field(place).name();
            let column = Expr::Column(Column::new(Some(entry.scan_name()), name));
            Ok(Transformed::new(column, true, TreeNodeRecursion::Jump))
        });
        Some(translated.ok()?.data).filter(|_| is_covered)
    }
}

/// `plan` with each selection that one of `entries` covers read from it, or `None` if none is.
pub(crate) fn narrow(
    plan: &LogicalPlan,
    entries: &[Arc<Entry>],
    state: &SessionState,
) -> Result<Option<LogicalPlan>> {
    if entries.is_empty() || needs_its_tables(plan)? {
        return Ok(None);
    }
    let semantics = Semantics::of(state);
    let narrowed = plan.clone().transform_down_with_subqueries(|node| {
        let Some(wanted) = Selection::of(&node) else {
            return Ok(Transformed::no(node));
        };
        let mut covering: Vec<_> = (entries.iter())
            .filter_map(|entry| Some((entry, entry.key.coverage.as_ref()?)))
            .filter(|(_, held)| held.semantics == semantics && has_rows(&held.selection, &wanted))
            .collect();
        // One that is filled before one that is not, and then the one with the fewest rows.
        covering.sort_by_cached_key(|(entry, _)| {
            let rows = entry.filled().map(|filled| filled.snapshot.summary().rows());
            (rows.unwrap_or(usize::MAX), Reverse(entry.id))
        });
        let hit = covering.into_iter().find_map(|(entry, held)| read(entry, held, &wanted, &node));
        Ok(match hit {
            Some(hit) => Transformed::new(hit?, true, TreeNodeRecursion::Jump),
            None => Transformed::no(node),
        })
    })?;
    Ok(narrowed.transformed.then_some(narrowed.data))
}

fn needs_its_tables(plan: &LogicalPlan) -> Result<bool> {
    let mut needs_them = false;
    for_each_node(plan, |node| {
        needs_them |= edits_in_place(node);
        for_each_expr(node, |expr| needs_them |= asks_for_file_position(expr))
    })?;
    Ok(needs_them)
}

/// Judges the table by its digest alone, which is much quicker than to compare it.
fn has_rows(held: &Selection, wanted: &Selection) -> bool {
    held.digest == wanted.digest && held.filters.iter().all(|kept| implies(&wanted.filters, kept))
}

/// A plan with the schema of `node` that reads `entry`, if that has the columns.
fn read(
    entry: &Arc<Entry>,
    held: &Coverage,
    wanted: &Selection,
    node: &LogicalPlan,
) -> Option<Result<LogicalPlan>> {
    // Every stored row has passed the entry's own filters, whose columns it may not even hold.
    let is_needed = |filter: &&Expr| !held.selection.filters.iter().any(|f| is_same(f, filter));
    let translate = |expr| held.translate(expr, entry);
    let filters = wanted.filters.iter().filter(is_needed).map(translate).collect::<Option<_>>()?;
    let outputs = wanted.outputs.iter().map(translate).collect::<Option<_>>()?;
    (held.selection.source == wanted.source).then(|| scan(entry, filters, outputs, wanted, node))
}

/// What the optimizer would make of these filters and outputs over the entry.
fn scan(
    entry: &Arc<Entry>,
    mut filters: Vec<Expr>,
    outputs: Vec<Expr>,
    wanted: &Selection,
    node: &LogicalPlan,
) -> Result<LogicalPlan> {
    let mut support = filter_pushdown(&filters.iter().collect::<Vec<_>>()).into_iter();
    let is_taken = |_: &mut Expr| support.next() == Some(TableProviderFilterPushDown::Exact);
    let taken = filters.extract_if(.., is_taken).collect();
    let used = filters.iter().chain(&outputs).flat_map(Expr::column_refs);
    let stored = entry.key.stored_schema.as_arrow();
    let mut projection: Vec<_> =
        used.map(|column| stored.index_of(&column.name)).collect::<Result<_, _>>()?;
    projection.sort_unstable();
    projection.dedup();

    let source = provider_as_source(Arc::new(CachedTable::new(Arc::clone(entry))));
    let scan = TableScanBuilder::new(entry.scan_name(), source)
        .with_projection(Some(projection))
        .with_filters(taken)
        .with_fetch(wanted.fetch.filter(|_| filters.is_empty()));
    let mut plan = LogicalPlan::TableScan(scan.build()?);
    if let Some(predicate) = conjunction(filters) {
        plan = LogicalPlan::Filter(Filter::try_new(predicate, Arc::new(plan))?);
    }
    let schema = node.schema();
    let named = (outputs.into_iter().zip(schema.iter()))
        .map(|(expr, (qualifier, field))| expr.alias_qualified(qualifier.cloned(), field.name()));
    Projection::try_new_with_schema(named.collect(), Arc::new(plan), Arc::clone(schema))
        .map(LogicalPlan::Projection)
}
