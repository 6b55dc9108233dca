//! Calendar functions of a timestamp, which need evaluating only once a day, hour or minute.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::functions::datetime::date_part::DatePartFunc;
use datafusion::functions::datetime::date_trunc::DateTruncFunc;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::CastExpr;

use super::expression::Expr;
use super::predicate::{column, literal};

const DAY: u64 = 86_400;

/// For an expression on one timestamp column: the number of its ticks, counted from 1970, within
/// which the result cannot change.
pub(super) fn granule(expr: &Expr, column_type: &DataType) -> Option<u64> {
    let ticks = match column_type {
        // Elsewhere, days do not begin at multiples of a day.
        DataType::Timestamp(unit, zone)
            if matches!(zone.as_deref(), None | Some("UTC" | "+00:00")) =>
        {
            match unit {
                TimeUnit::Second => 1,
                TimeUnit::Millisecond => 1_000,
                TimeUnit::Microsecond => 1_000_000,
                TimeUnit::Nanosecond => 1_000_000_000,
            }
        }
        _ => return None,
    };
    Some(seconds(expr)? * ticks)
}

/// `None` if the column is read other than through a calendar function. Each granule divides the
/// longer ones, so the shortest holds for them all.
fn seconds(expr: &Expr) -> Option<u64> {
    if column(expr).is_some() {
        return None;
    }
    calendar_seconds(expr).or_else(|| {
        expr.children().into_iter().try_fold(DAY, |least, child| Some(seconds(child)?.min(least)))
    })
}

fn calendar_seconds(expr: &Expr) -> Option<u64> {
    if let Some(cast) = expr.downcast_ref::<CastExpr>() {
        return (column(cast.expr()).is_some() && *cast.cast_type() == DataType::Date32)
            .then_some(DAY);
    }
    let call = ScalarFunctionExpr::try_downcast_func::<DatePartFunc>(expr.as_ref())
        .or_else(|| ScalarFunctionExpr::try_downcast_func::<DateTruncFunc>(expr.as_ref()))?;
    let [part, timestamp] = call.args() else { return None };
    column(timestamp)?;
    match literal(part)?.try_as_str()??.to_ascii_lowercase().as_str() {
        "year" | "quarter" | "month" | "week" | "day" | "doy" | "dow" => Some(DAY),
        "hour" => Some(3_600),
        "minute" => Some(60),
        _ => None,
    }
}
