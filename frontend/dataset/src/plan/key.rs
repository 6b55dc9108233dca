//! What an entry is filed under: an analysed plan, and the sources that it reads.

use std::sync::Arc;

use datafusion::common::DFSchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    Expr, LogicalPlan, Projection, TableProviderFilterPushDown, TableScan, Volatility,
};

use super::narrow::Coverage;
use super::order::{self, SortKey};
use super::pattern::{Pattern, Probe};
use super::{CachedTable, Marker, extension, for_each_expr, for_each_node, lineage};
use crate::scan::filter_pushdown;
use crate::source::{Source, provider_as};

/// A cached plan, and all that is known of it before it runs.
pub(crate) struct Key {
    exact: Pattern,
    /// SQL drops the `ORDER BY` of a view or subquery as it inlines it.
    unsorted: Option<Pattern>,
    /// The table, when the plan is the whole of one.
    table: Option<Source>,
    /// What narrower queries it serves, when it only filters and projects a table.
    pub coverage: Option<Coverage>,
    /// Every table whose change makes the stored rows stale.
    pub sources: Vec<Source>,
    /// Whether two runs can differ: the plan has random values, the time or variables.
    pub is_volatile: bool,
    /// The plan's columns under unique names, then any that only `order` needs.
    pub stored_schema: DFSchemaRef,
    /// Whether a stored column is nullable that the plan says is not.
    pub is_widened: bool,
    /// The order that the plan promises, in stored columns.
    pub(super) order: Vec<SortKey>,
    /// A fill reads only entries of a lower rank, so no two fills wait for each other.
    pub(super) rank: Rank,
}

/// How a key serves a plan; the greater is the better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// The key is this plan with sorts.
    Unsorted,
    Exact,
}

/// A plan's size, in which any other node outweighs all sorts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    unsorted_nodes: usize,
    nodes: usize,
}

impl Key {
    /// The key of a plan that came from [`analyse`](super::analyse).
    pub fn new(analysed: &LogicalPlan, state: &SessionState) -> Result<Self> {
        let plan = peel(analysed);
        let exact = Pattern::new(plan)?;
        let without_sorts = strip_sorts(plan.clone())?;
        let unsorted = peel(&without_sorts.data);
        let (stored, order) = order::expose(plan.clone())?;
        let stored = lineage::with_unique_names(stored)?;
        let widened = lineage::widened_schema(&stored, state)?;
        let mut key = Self {
            table: whole_table(plan),
            coverage: None,
            sources: Vec::new(),
            is_volatile: false,
            is_widened: widened.is_some(),
            stored_schema: widened.unwrap_or_else(|| Arc::clone(stored.schema())),
            order,
            rank: Rank { unsorted_nodes: count_nodes(unsorted)?, nodes: count_nodes(plan)? },
            unsorted: without_sorts.transformed.then(|| Pattern::new(unsorted)).transpose()?,
            exact,
        };
        key.depend_on(plan)?;
        // A subquery would be a second source, or a second scan.
        if key.table.is_none() && !key.is_volatile && !has_subquery(plan)? {
            key.coverage = Coverage::of(plan, state);
        }
        Ok(key)
    }

    pub fn plan(&self) -> &LogicalPlan {
        self.exact.plan()
    }

    pub fn table(&self) -> Option<&Source> {
        self.table.as_ref()
    }

    pub fn is_ordered(&self) -> bool {
        !self.order.is_empty()
    }

    /// Whether a file that is added to its source only adds rows, which that file alone gives.
    pub fn can_grow(&self) -> bool {
        let is_row_by_row = self.table.is_some() || self.coverage.is_some();
        is_row_by_row && self.sources.iter().all(|source| source.files().is_some())
    }

    pub(super) fn fit(&self, probe: &Probe) -> Option<Fit> {
        if let Some(table) = &self.table {
            return match probe.plan() {
                LogicalPlan::TableScan(scan) if can_swap_source(scan, table) => Some(Fit::Exact),
                _ => None,
            };
        }
        if self.exact.matches(probe) {
            return Some(Fit::Exact);
        }
        let unsorted = self.unsorted.as_ref()?;
        unsorted.matches(probe).then_some(Fit::Unsorted)
    }

    fn depend_on(&mut self, plan: &LogicalPlan) -> Result<()> {
        for_each_node(plan, |node| {
            for_each_expr(node, |expr| self.is_volatile |= !is_immutable(expr))?;
            let LogicalPlan::TableScan(scan) = node else {
                return Ok(());
            };
            let source = Source::new(&scan.source);
            if !self.sources.contains(&source) {
                self.sources.push(source);
            }
            // A scan can hide a plan: a view that was not inlined, or an optimised hit.
            if let Some(cached) = provider_as::<CachedTable>(scan.source.as_ref()) {
                self.depend_on(cached.entry().key.plan())?;
            } else if let Some(view) = scan.source.get_logical_plan() {
                self.depend_on(&view)?;
            }
            Ok(())
        })
    }
}

/// Whether `plan` is a query that can run as it stands, and changes nothing.
pub(crate) fn is_cacheable(plan: &LogicalPlan) -> Result<bool> {
    let mut cacheable = plan.get_parameter_names()?.is_empty();
    plan.apply(|node| {
        use LogicalPlan::*;
        match node {
            // Outer references beneath a lateral subquery are bound inside the plan.
            Subquery(_) => return Ok(TreeNodeRecursion::Jump),
            Dml(_) | Copy(_) | Ddl(_) | Statement(_) | Explain(_) | Analyze(_) => cacheable = false,
            _ => cacheable &= !node.contains_outer_reference(),
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(cacheable)
}

/// The plan beneath the root nodes that only rename.
pub(super) fn peel(plan: &LogicalPlan) -> &LogicalPlan {
    std::iter::successors(Some(plan), |&node| beneath_rename(node)).last().unwrap_or(plan)
}

/// The input of `node`, if it has the same rows and columns under other names.
pub(super) fn beneath_rename(node: &LogicalPlan) -> Option<&LogicalPlan> {
    match node {
        LogicalPlan::SubqueryAlias(alias) => Some(&alias.input),
        LogicalPlan::Projection(projection) if is_identity(projection) => Some(&projection.input),
        _ => extension(node).map(Marker::input),
    }
}

pub(super) fn is_identity(projection: &Projection) -> bool {
    let input = projection.input.schema();
    projection.expr.len() == input.fields().len()
        && projection.expr.iter().zip(input.iter()).all(|(expr, (qualifier, field))| {
            order::as_column(expr)
                .is_some_and(|c| c.name == *field.name() && c.relation.as_ref() == qualifier)
        })
}

/// Drops the sorts that the SQL planner drops: those met before the first limit.
fn strip_sorts(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let mut limited = false;
    plan.transform_down(|node| {
        let stripped = match node {
            LogicalPlan::Sort(sort) if !limited && sort.fetch.is_none() => {
                Transformed::yes(Arc::unwrap_or_clone(sort.input))
            }
            other => Transformed::no(other),
        };
        limited |= match &stripped.data {
            LogicalPlan::Limit(_) => true,
            LogicalPlan::Sort(sort) => sort.fetch.is_some(),
            _ => false,
        };
        Ok(stripped)
    })
}

fn whole_table(plan: &LogicalPlan) -> Option<Source> {
    match plan {
        LogicalPlan::TableScan(scan) if is_whole(scan) => Some(Source::new(&scan.source)),
        _ => None,
    }
}

pub(super) fn is_whole(scan: &TableScan) -> bool {
    scan.projection.is_none() && scan.filters.is_empty() && scan.fetch.is_none()
}

/// An optimised scan may hold filters that nothing above it repeats.
fn can_swap_source(scan: &TableScan, table: &Source) -> bool {
    let is_applied = |filter| filter_pushdown(&[filter]) == [TableProviderFilterPushDown::Exact];
    Source::new(&scan.source) == *table && scan.filters.iter().all(is_applied)
}

fn is_immutable(expr: &Expr) -> bool {
    let volatility = match expr {
        Expr::ScalarFunction(call) => call.func.signature().volatility,
        Expr::AggregateFunction(call) => call.func.signature().volatility,
        Expr::WindowFunction(call) => call.fun.signature().volatility,
        Expr::HigherOrderFunction(call) => call.func.signature().volatility,
        Expr::ScalarVariable(..) => Volatility::Stable,
        _ => Volatility::Immutable,
    };
    volatility == Volatility::Immutable
}

fn has_subquery(plan: &LogicalPlan) -> Result<bool> {
    let mut found = false;
    for_each_node(plan, |node| {
        found |= matches!(node, LogicalPlan::Subquery(_));
        Ok(())
    })?;
    Ok(found)
}

fn count_nodes(plan: &LogicalPlan) -> Result<usize> {
    let mut count = 0;
    for_each_node(plan, |_| {
        count += 1;
        Ok(())
    })?;
    Ok(count)
}
