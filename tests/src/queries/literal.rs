//! Constants at and beside a column's values, and how SQL writes them.

use arrow::array::Array;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::relation::Column;
use crate::arrays::array;
use crate::pick;

/// A constant to compare a flat column with: mostly one of its values, often the least or greatest.
pub(super) fn literal(rng: &mut TestRng, column: &Column) -> ScalarValue {
    let data_type = column.plain_type();
    if data_type.is_floating() && rng.random_bool(0.25) {
        let special = pick(rng, &[0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, 0.1, 5.0]);
        return ScalarValue::from(special).cast_to(data_type).expect("a float");
    }
    if data_type.is_integer() && rng.random_bool(0.05) {
        return pick(rng, &[ScalarValue::from(2.5), (-1i64).into(), i64::MAX.into()]);
    }
    let Some(last) = column.values.len().checked_sub(1).filter(|_| rng.random_bool(0.9)) else {
        return scalar(&array(rng, data_type, 1), 0);
    };
    let place =
        if rng.random_bool(0.2) { pick(rng, &[0, last]) } else { rng.random_range(0..=last) };
    scalar(&column.values, place)
}

/// The column's next value on one side of `value`.
pub(super) fn beside(rng: &mut TestRng, column: &Column, value: &ScalarValue) -> ScalarValue {
    let values = &column.values;
    match (0..values.len()).find(|&place| scalar(values, place) >= *value) {
        Some(place) => {
            let sides = [place.saturating_sub(1), (place + 1).min(values.len() - 1)];
            scalar(values, pick(rng, &sides))
        }
        None => literal(rng, column),
    }
}

fn scalar(values: &dyn Array, place: usize) -> ScalarValue {
    ScalarValue::try_from_array(values, place).expect("a flat type")
}

/// SQL for the value, bare where a person would write it so.
pub(super) fn sql(value: &ScalarValue) -> String {
    let data_type = value.data_type();
    let typed = |sql: String| format!("arrow_cast({sql}, '{data_type}')");
    let as_type = |data_type| value.cast_to(&data_type).expect("a cast that loses nothing");
    if value.is_null() {
        return "NULL".to_owned();
    }
    match value {
        ScalarValue::Float64(Some(float)) if float.is_finite() => format!("{float:?}"),
        ScalarValue::Float64(Some(float)) => {
            let sign = if float.is_sign_negative() { "-" } else { "" };
            format!("({sign}CAST('{}' AS DOUBLE))", float.abs())
        }
        ScalarValue::Binary(Some(bytes)) => {
            format!("X'{}'", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
        }
        ScalarValue::IntervalYearMonth(Some(months)) => typed(format!("'{months} months'")),
        _ if data_type.is_integer() || data_type == DataType::Boolean => value.to_string(),
        _ if data_type.is_string() => format!("'{value}'"),
        _ if data_type.is_floating() => typed(sql(&as_type(DataType::Float64))),
        _ if data_type.is_decimal() => typed(sql(&as_type(DataType::Utf8))),
        _ if data_type.is_temporal() => {
            let is_narrow = data_type.primitive_width() == Some(4);
            let (ticks, name) =
                if is_narrow { (DataType::Int32, "INT") } else { (DataType::Int64, "BIGINT") };
            typed(format!("CAST({} AS {name})", as_type(ticks)))
        }
        _ => typed(sql(&as_type(DataType::Binary))),
    }
}
