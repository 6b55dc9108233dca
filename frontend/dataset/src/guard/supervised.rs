//! Has a say in each step of one of DataFusion's logical rules.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

pub(super) type Rewritten = Result<Transformed<LogicalPlan>>;

/// Offers each node to `supervise`, which may run `rule` on it, and may keep the result.
#[derive(Debug)]
pub(super) struct Supervised {
    pub rule: Arc<dyn OptimizerRule + Send + Sync>,
    pub supervise: fn(&dyn OptimizerRule, LogicalPlan, &dyn OptimizerConfig) -> Rewritten,
}

impl OptimizerRule for Supervised {
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.rule.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
        (self.supervise)(self.rule.as_ref(), plan, config)
    }
}
