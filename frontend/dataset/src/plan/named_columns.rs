//! Shows DataFusion's optimizer only those columns of a cached table that a query names.
//!
//! Its rules go through every column until the last of them has dropped the unused ones, and some
//! build the schema of the whole table even then.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, TableScanBuilder};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::key::is_whole;
use super::{CachedTable, for_each_expr, for_each_node};
use crate::source::provider_as;

#[derive(Debug)]
pub(crate) struct ReadNamedColumns;

impl OptimizerRule for ReadNamedColumns {
    fn name(&self) -> &str {
        "read_named_columns"
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Rewritten {
        let mut has_work = false;
        for_each_node(&plan, |node| {
            has_work |= whole_table(node).is_some();
            Ok(())
        })?;
        if !has_work {
            return Ok(Transformed::no(plan));
        }
        let mut names = HashSet::new();
        for_each_node(&plan, |node| {
            for_each_expr(node, |expr| {
                if let Expr::Column(column) | Expr::OuterReferenceColumn(_, column) = expr {
                    names.insert(column.name.clone());
                }
            })
        })?;
        trim(plan, &names, false)
    }
}

type Rewritten = Result<Transformed<LogicalPlan>>;

/// `by_name` if what lies above `node` takes only the columns that it names.
fn trim(node: LogicalPlan, names: &HashSet<String>, by_name: bool) -> Rewritten {
    use LogicalPlan::{Aggregate, Filter, Join, Limit, Projection, Sort, SubqueryAlias, Window};
    if let Some((scan, table)) = whole_table(&node).filter(|_| by_name) {
        let source = provider_as_source(Arc::new(table.with_only(names)?));
        let scan = TableScanBuilder::new(scan.table_name.clone(), source).build()?;
        return Ok(Transformed::yes(LogicalPlan::TableScan(scan)));
    }
    let passes_on = by_name
        && matches!(node, Filter(_) | Sort(_) | Limit(_) | SubqueryAlias(_) | Join(_) | Window(_));
    let by_name = passes_on || matches!(node, Projection(_) | Aggregate(_));
    let trimmed = node
        .map_subqueries(|subquery| trim(subquery, names, false))?
        .transform_data(|node| node.map_children(|child| trim(child, names, by_name)))?;
    match trimmed.transformed && passes_on {
        true => trimmed.map_data(LogicalPlan::recompute_schema),
        false => Ok(trimmed),
    }
}

/// One with constraints is left out, since those are places in its whole schema.
fn whole_table(node: &LogicalPlan) -> Option<(&TableScan, &CachedTable)> {
    let LogicalPlan::TableScan(scan) = node else { return None };
    let is_plain = is_whole(scan) && scan.source.constraints().is_none_or(|keys| keys.is_empty());
    Some((scan, provider_as(scan.source.as_ref()).filter(|_| is_plain)?))
}
