//! DataFusion drops a projection that equals the one beneath it, so `x + 1 AS x` twice adds one.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// Gives the lower projection one more column. The rule that runs next then merges the two rightly,
/// and drops that column as unused.
#[derive(Debug)]
pub(super) struct KeepRepeatedProjections;

impl OptimizerRule for KeepRepeatedProjections {
    fn name(&self) -> &str {
        "keep_repeated_projections"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        mut plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Projection(upper) = &mut plan else { return Ok(Transformed::no(plan)) };
        let Some(lower) = as_projection(&upper.input).filter(|lower| redefines_a_column(lower))
        else {
            return Ok(Transformed::no(plan));
        };
        // Each of a chain gets another name, or they would be equal again.
        let depth = std::iter::successors(Some(lower), |lower| as_projection(&lower.input)).count();
        let name = format!("unused#{depth}");
        if lower.schema.has_column_with_unqualified_name(&name) {
            return Ok(Transformed::no(plan));
        }
        let columns = lower.expr.iter().cloned().chain([lit(true).alias(name)]).collect();
        upper.input = Arc::new(LogicalPlan::Projection(Projection::try_new(
            columns,
            Arc::clone(&lower.input),
        )?));
        Ok(Transformed::yes(plan))
    }
}

fn as_projection(plan: &LogicalPlan) -> Option<&Projection> {
    match plan {
        LogicalPlan::Projection(projection) => Some(projection),
        _ => None,
    }
}

/// Any other projection gives the same when it is applied twice.
fn redefines_a_column(projection: &Projection) -> bool {
    let mut read = HashSet::new();
    projection.expr.iter().for_each(|expr| expr.add_column_refs(&mut read));
    let mut outputs = projection.expr.iter().zip(projection.schema.iter());
    outputs.any(|(expr, output)| {
        !matches!(expr, Expr::Column(_)) && read.contains(&Column::from(output))
    })
}
