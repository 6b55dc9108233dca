//! DataFusion casts a column's exact bounds along with it, although a cast need not keep order. It
//! would answer `max(CAST(n AS VARCHAR))` over 1 to 200 with `'200'`, where `'99'` is right.

use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr::expressions::CastExpr;
use datafusion::physical_plan::projection::ProjectionExec;

use super::Plan;

pub(super) fn casts(node: &Plan) -> bool {
    let outputs = node.downcast_ref().map(ProjectionExec::expr).unwrap_or_default();
    outputs
        .iter()
        .any(|output| output.expr.exists(|expr| Ok(expr.is::<CastExpr>())).unwrap_or(true))
}
