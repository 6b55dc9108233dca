//! DataFusion casts a column's exact bounds along with it, although a cast need not keep order. It
//! would answer `max(CAST(n AS VARCHAR))` over 1 to 200 with `'200'`, where `'99'` is right.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::CastExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::projection::ProjectionExec;

use super::{Plan, with_fences};

/// Wraps the rule that answers aggregates from statistics.
#[derive(Debug)]
pub(super) struct DistrustCastBounds(pub Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for DistrustCastBounds {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        with_fences(plan, casts, |plan| self.0.optimize(plan, config))
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }
}

fn casts(node: &Plan) -> bool {
    let outputs = node.downcast_ref().map(ProjectionExec::expr).unwrap_or_default();
    outputs
        .iter()
        .any(|output| output.expr.exists(|expr| Ok(expr.is::<CastExpr>())).unwrap_or(true))
}
