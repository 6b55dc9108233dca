//! DataFusion moves a condition that names no column beneath an aggregate. One that has a row for
//! the grand total then keeps that row, with the totals of nothing, where the condition is false.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::supervised::Rewritten;

/// `push_down` moves a filter by one node at a time.
pub(super) fn keep_above_totals(
    push_down: &dyn OptimizerRule,
    plan: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Rewritten {
    let (mut beneath, mut conditions) = (&plan, Vec::new());
    while let LogicalPlan::Filter(filter) = beneath {
        conditions.push(&filter.predicate);
        beneath = &filter.input;
    }
    let mut parts = conditions.into_iter().flat_map(split_conjunction);
    if may_have_a_total(beneath) && parts.any(|part| !part.any_column_refs()) {
        return Ok(Transformed::no(plan));
    }
    push_down.rewrite(plan, config)
}

fn may_have_a_total(plan: &LogicalPlan) -> bool {
    let LogicalPlan::Aggregate(aggregate) = plan else { return false };
    aggregate.group_expr.iter().all(|key| matches!(key, Expr::GroupingSet(_)))
}
