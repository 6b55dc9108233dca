//! DataFusion moves a condition that names no column beneath an aggregate. One that has a row for
//! the grand total then keeps that row, with the totals of nothing, where the condition is false.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// Wraps the rule that pushes filters down, which moves each by one node at a time.
#[derive(Debug)]
pub(super) struct KeepFiltersAboveTotals(pub Arc<dyn OptimizerRule + Send + Sync>);

impl OptimizerRule for KeepFiltersAboveTotals {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let (mut beneath, mut conditions) = (&plan, Vec::new());
        while let LogicalPlan::Filter(filter) = beneath {
            conditions.push(&filter.predicate);
            beneath = &filter.input;
        }
        let mut parts = conditions.into_iter().flat_map(split_conjunction);
        if may_have_a_total(beneath) && parts.any(|part| !part.any_column_refs()) {
            return Ok(Transformed::no(plan));
        }
        self.0.rewrite(plan, config)
    }
}

fn may_have_a_total(plan: &LogicalPlan) -> bool {
    let LogicalPlan::Aggregate(aggregate) = plan else { return false };
    aggregate.group_expr.iter().all(|key| matches!(key, Expr::GroupingSet(_)))
}
