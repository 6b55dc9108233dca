//! A float that equals zero is taken for constant, though it may be -0.0 or 0.0, which sorts tell
//! apart. So a sort on it is skipped, and rows in the order of it and `b` pass for in the order of `b`.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Literal};
use datafusion::physical_expr::utils::split_conjunction;
use datafusion::physical_plan::filter::FilterExec;

use super::Plan;

pub(super) fn filters_on_zero(node: &Plan) -> bool {
    node.downcast_ref::<FilterExec>().is_some_and(|filter| equates_zeros(filter.predicate()))
}

/// Whether one of the conditions that must all hold is that a float equals zero.
pub(crate) fn equates_zeros(filter: &Arc<dyn PhysicalExpr>) -> bool {
    let is_zero = |value: &ScalarValue| {
        value.data_type().is_floating()
            && matches!(value.cast_to(&DataType::Float64), Ok(ScalarValue::Float64(Some(0.0))))
    };
    let tests =
        split_conjunction(filter).into_iter().filter_map(|test| test.downcast_ref::<BinaryExpr>());
    let equalities = tests.filter(|test| *test.op() == Operator::Eq);
    let operands = equalities.flat_map(|test| [test.left(), test.right()]);
    operands.filter_map(|operand| operand.downcast_ref().map(Literal::value)).any(is_zero)
}
