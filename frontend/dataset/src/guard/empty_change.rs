//! DataFusion tells a table which rows to delete or update by the filters that are left in the plan.
//! A condition that is never true leaves none, which means every row.

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, WriteOp, lit};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

#[derive(Debug)]
pub(super) struct SkipEmptyChanges;

impl OptimizerRule for SkipEmptyChanges {
    fn name(&self) -> &str {
        "skip_empty_changes"
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let changes_nothing = matches!(&plan, LogicalPlan::Dml(change)
            if matches!(change.op, WriteOp::Delete | WriteOp::Update)
                && matches!(change.input.as_ref(), LogicalPlan::EmptyRelation(_)));
        if !changes_nothing {
            return Ok(Transformed::no(plan));
        }
        let count = LogicalPlanBuilder::empty(true).project([lit(0_u64).alias("count")])?;
        count.build().map(Transformed::yes)
    }
}
