//! Spares DataFusion's rules the work that they would do for each column of a `SELECT *`.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;

use super::key::is_identity;

/// Fewer columns than this cost too little to matter. And `IN` needs its subquery's one projected.
const WIDE: usize = 16;

/// The first rule of all. The optimizer drops the same projections, but only after most have run.
#[derive(Debug)]
pub(crate) struct DropWideIdentities;

impl AnalyzerRule for DropWideIdentities {
    fn name(&self) -> &str {
        "drop_wide_identities"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let dropped = plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::Projection(projection)
                if projection.expr.len() >= WIDE
                    && projection.expr.iter().all(|expr| matches!(expr, Expr::Column(_)))
                    && is_identity(&projection) =>
            {
                Ok(Transformed::yes(Arc::unwrap_or_clone(projection.input)))
            }
            other => Ok(Transformed::no(other)),
        });
        Ok(dropped?.data)
    }
}
