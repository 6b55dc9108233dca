//! Under `ORDER BY` and `LIMIT`, DataFusion keeps only the best groups of an aggregate.

use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::Plan;

pub(super) fn misleads_top_groups(node: &Plan) -> bool {
    groups_by_a_float(node) || gives_a_name_to_another_value(node)
}

/// Its table of the best groups makes a group of each NaN, and one of each zero.
fn groups_by_a_float(node: &Plan) -> bool {
    let keys = node.downcast_ref().map_or(0, |node: &AggregateExec| node.group_expr().expr().len());
    node.schema().fields().iter().take(keys).any(|key| key.data_type().is_floating())
}

/// It follows the sort key down by name, so it takes an order of `-k AS k` for one of `k`.
fn gives_a_name_to_another_value(node: &Plan) -> bool {
    let Some(projection) = node.downcast_ref::<ProjectionExec>() else { return false };
    let input = projection.input().schema();
    projection.expr().iter().any(|output| {
        output.expr.downcast_ref().map(Column::name) != Some(&output.alias)
            && input.column_with_name(&output.alias).is_some()
    })
}
