//! DataFusion moves `s['a']` towards the scan, and can lose the new names of a projection that it
//! passes, such as the one above a cache's scan. The access then stays where it is.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// Wraps the rule that moves field accesses towards the scans, one projection at a time.
#[derive(Debug)]
pub(super) struct LeaveStuckFieldAccesses(pub Arc<dyn OptimizerRule + Send + Sync>);

impl OptimizerRule for LeaveStuckFieldAccesses {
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
        let LogicalPlan::Projection(_) = plan else { return self.0.rewrite(plan, config) };
        let moved = self.0.rewrite(plan.clone(), config).ok().filter(|moved| {
            let keeps = |column: &_| moved.data.schema().has_column(column);
            !moved.transformed || plan.schema().columns().iter().all(keeps)
        });
        Ok(moved.unwrap_or(Transformed::no(plan)))
    }
}
