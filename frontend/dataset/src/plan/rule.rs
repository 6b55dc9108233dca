//! The analyzer rule that turns cached sub-plans into scans of their entries.

use std::sync::{Arc, Weak};

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    Expr, InvariantLevel, LogicalPlan, LogicalPlanBuilder, Projection, TableScan, WriteOp,
};
use datafusion::optimizer::AnalyzerRule;

use super::key::Fit;
use super::matcher::Hit;
use super::order::column_at;
use super::{
    CachedTable, Lineage, Marker, Matcher, extension, for_each_expr, for_each_node, lineage,
};
use crate::entry::Entry;
use crate::manager::CacheManager;

/// Runs after type coercion. It only matches: sources are checked in physical planning.
#[derive(Debug)]
pub(crate) struct UseCaches(pub Weak<CacheManager>);

impl UseCaches {
    pub const NAME: &str = "use_caches";
}

impl AnalyzerRule for UseCaches {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let entries = self.0.upgrade().map(|manager| manager.registry.entries());
        substitute(plan, Matcher::new(entries.unwrap_or_default(), &config.catalog))
    }
}

/// `plan` as [`UseCaches`] would see it inside a query.
pub(crate) fn analyse(plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let mut analyzer = state.analyzer().clone();
    let earlier = analyzer.rules.iter().take_while(|rule| rule.name() != UseCaches::NAME);
    analyzer.rules = earlier.cloned().collect();
    // This casts the columns of a whole query only, never those of a sub-plan.
    let mut config = Arc::clone(state.config_options());
    if config.optimizer.expand_views_at_output {
        Arc::make_mut(&mut config).optimizer.expand_views_at_output = false;
    }
    analyzer.execute_and_check(plan, &config, |_, _| {})
}

fn substitute(mut plan: LogicalPlan, mut matcher: Matcher) -> Result<LogicalPlan> {
    let (mut has_extensions, mut needs_files, mut needs_row_bounds) = (false, false, false);
    for_each_node(&plan, |node| {
        has_extensions |= matches!(node, LogicalPlan::Extension(_));
        for_each_expr(node, |expr| {
            needs_files |= asks_for_file_position(expr);
            needs_row_bounds |= is_correlated_scalar(expr);
        })
    })?;
    if has_extensions {
        (plan, _) = Marker::disown(plan)?;
    } else if matcher.entries.is_empty() {
        return Ok(plan);
    }
    if needs_files {
        // A volatile entry has stored these functions' values; any other would hide the files.
        matcher = matcher.among(|entry| entry.key.is_volatile);
    }
    let is_single_row = |entry: &Entry| entry.key.plan().max_rows().is_some_and(|rows| rows <= 1);
    if needs_row_bounds && matcher.entries.iter().any(|entry| is_single_row(entry)) {
        // Such a subquery is valid only while its plan shows one row at most, which a hit may hide.
        let with_all = rewrite_all(plan.clone(), &matcher)?;
        if with_all.check_invariants(InvariantLevel::Executable).is_ok() {
            return Ok(with_all);
        }
        matcher = matcher.among(|entry| !is_single_row(entry));
    }
    rewrite_all(plan, &matcher)
}

fn rewrite_all(plan: LogicalPlan, matcher: &Matcher) -> Result<LogicalPlan> {
    Ok(plan.transform_down_with_subqueries(|node| rewrite(node, matcher))?.data)
}

fn rewrite(node: LogicalPlan, matcher: &Matcher) -> Result<Transformed<LogicalPlan>> {
    let replacement = if let Some(hit) = matcher.best(&node) {
        read(&hit, node)?
    } else if let Some(marker) = extension::<Marker>(&node) {
        let mut input = rewrite(marker.input().clone(), matcher)?;
        input.transformed = true;
        return Ok(input);
    } else if let Some(key) = extension(&node).map(Lineage::key) {
        let beneath = matcher.among(|entry| entry.key.rank < key.rank);
        lineage::as_stored(substitute(key.plan().clone(), beneath)?, key)?
    } else if edits_in_place(&node) {
        let uncached = |input| substitute(input, matcher.among(|_| false)).map(Transformed::yes);
        node.map_children(uncached)?.data
    } else {
        return Ok(Transformed::no(node));
    };
    Ok(Transformed::new(replacement, true, TreeNodeRecursion::Jump))
}

/// A plan with the schema of `node` that reads the entry in its place.
fn read(hit: &Hit, node: LogicalPlan) -> Result<LogicalPlan> {
    let entry = hit.entry;
    let source = provider_as_source(Arc::new(CachedTable::new(Arc::clone(entry))));
    let node = match node {
        LogicalPlan::TableScan(scan) if entry.key.table().is_some() => {
            return Ok(LogicalPlan::TableScan(TableScan { source, ..scan }));
        }
        other => other,
    };

    let mut scan = LogicalPlanBuilder::scan(entry.scan_name(), source, None)?;
    let stored = Arc::clone(scan.schema());
    if hit.fit == Fit::Exact && !entry.key.order.is_empty() {
        scan = scan.sort(entry.key.order.iter().map(|key| key.on(&stored)))?;
    }
    let schema = node.schema();
    let columns = schema.iter().enumerate().map(|(position, (qualifier, field))| {
        column_at(&stored, position).alias_qualified(qualifier.cloned(), field.name())
    });
    Projection::try_new_with_schema(columns.collect(), Arc::new(scan.build()?), Arc::clone(schema))
        .map(LogicalPlan::Projection)
}

/// DataFusion does not run the input of these: it reads their filters and assignments off it.
pub(super) fn edits_in_place(node: &LogicalPlan) -> bool {
    matches!(node, LogicalPlan::Dml(dml) if matches!(dml.op, WriteOp::Delete | WriteOp::Update))
}

/// Only a scan of the files themselves can evaluate these.
pub(super) fn asks_for_file_position(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call)
        if matches!(call.name(), "input_file_name" | "file_row_index"))
}

fn is_correlated_scalar(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarSubquery(subquery) if !subquery.outer_ref_columns.is_empty())
}
