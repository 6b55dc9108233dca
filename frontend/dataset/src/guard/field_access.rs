//! DataFusion moves `s['a']` towards the scan, and can lose the new names of a projection that it
//! passes, such as the one above a cache's scan. The access then stays where it is.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{Expr, ExpressionPlacement, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::supervised::Rewritten;

/// How DataFusion's names for the accesses that it is moving begin.
const EXTRACTED: &str = "__datafusion_extracted";

/// `push_down` moves the accesses of one projection at a time.
pub(super) fn leave_if_stuck(
    push_down: &dyn OptimizerRule,
    plan: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Rewritten {
    if !matches!(&plan, LogicalPlan::Projection(projection) if projection.expr.iter().any(moves)) {
        return push_down.rewrite(plan, config);
    }
    let loses_a_name = |moved: &LogicalPlan| {
        plan.schema().columns().iter().any(|column| !moved.schema().has_column(column))
    };
    match push_down.rewrite(plan.clone(), config) {
        Ok(moved) if moved.transformed && loses_a_name(&moved.data) => Ok(Transformed::no(plan)),
        Err(error) if is_about_a_name(&error) => Ok(Transformed::no(plan)),
        outcome => outcome,
    }
}

fn moves(output: &Expr) -> bool {
    let is_access = |expr: &Expr| Ok(expr.placement() == ExpressionPlacement::MoveTowardsLeafNodes);
    matches!(output, Expr::Alias(alias) if alias.name.starts_with(EXTRACTED))
        || output.exists(is_access).unwrap_or(true)
}

fn is_about_a_name(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::SchemaError(..))
}
