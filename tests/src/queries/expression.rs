//! Random computed columns and aggregates, as SQL.

use arrow::datatypes::DataType;
use datafusion::prelude::{Expr, abs, cast, ident, lit};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::literal::{self, literal};
use super::predicate::{self, leaf};
use super::relation::Column;
use crate::pick;

/// An expression that never fails.
pub(super) fn computed(rng: &mut TestRng, columns: &[Column]) -> String {
    let column = pick(rng, columns);
    let x = &column.name;
    let condition = predicate::sql(&leaf(rng, columns));
    let mut forms = vec![condition.clone(), "CASE WHEN true THEN NULL ELSE 1 END".to_owned()];
    if column.is_flat() {
        let constant = literal::sql(&literal(rng, &column));
        forms.push(format!("CASE WHEN {condition} THEN {x} END"));
        forms.push(format!("coalesce({x}, {constant})"));
    }
    forms.extend(match &column.data_type {
        integer if integer.is_integer() => vec![
            format!("{x} + 1"),
            format!("{x} % 4"),
            format!("{x} * 3"),
            format!("CAST({x} AS VARCHAR)"),
            // By way of text, because the oracle takes a cast between integers off a comparison.
            format!("TRY_CAST(CAST({x} AS VARCHAR) AS TINYINT)"),
            format!("CASE WHEN {x} <> 0 THEN 100 / {x} END"),
            format!("make_array({x}, {x})"),
        ],
        DataType::Float32 | DataType::Float64 => {
            vec![format!("{x} * 2"), format!("- {x}"), format!("isnan({x})")]
        }
        text if text.is_string() => {
            vec![format!("upper({x})"), format!("substr({x}, 1, 2)"), format!("{x} || 'a'")]
        }
        DataType::Struct(_) => vec![format!("{x}['a']"), format!("{x}['b']")],
        _ => Vec::new(),
    });
    pick(rng, &forms)
}

/// An expression that fails on some values, if the columns have a type for one.
pub(super) fn fallible(rng: &mut TestRng, columns: &[Column]) -> Option<String> {
    let Column { name: x, data_type, .. } = pick(rng, columns);
    if data_type.is_string() {
        return Some(format!("CAST({x} AS INT)"));
    }
    let forms = [format!("10 / {x}"), format!("CAST({x} AS TINYINT)")];
    data_type.is_integer().then(|| pick(rng, &forms))
}

pub(super) struct Aggregate {
    pub sql: String,
    /// For a sum of floats, the filter that keeps its rounding error small.
    pub rounding_guard: Option<Expr>,
}

pub(super) fn aggregate(rng: &mut TestRng, columns: &[Column], is_grouped: bool) -> Aggregate {
    let column = pick(rng, columns);
    let (x, data_type) = (&column.name, &column.data_type);
    let mut forms = vec!["count(*)".to_owned(), format!("count({x})")];
    // In groups, the oracle's extremes of floats forget what came before a NaN.
    if column.is_flat() && !(is_grouped && column.plain_type().is_floating()) {
        forms.extend([format!("min({x})"), format!("max({x})")]);
    }
    if column.is_flat() {
        forms.push(format!("count(DISTINCT {x})"));
    }
    if data_type.is_integer() {
        forms.push(format!("max(CAST({x} AS VARCHAR))"));
        forms.extend([format!("sum({x})"), format!("sum({x} * 2 + 1)")]);
    }
    if data_type.is_decimal() {
        forms.push(format!("sum({x})"));
    }
    let is_rounded = (data_type.is_floating() || data_type.is_integer()) && rng.random_bool(0.3);
    if is_rounded {
        let size = abs(cast(ident(x), DataType::Float64));
        let guard = size.clone().lt(lit(1e5)).or(size.gt(lit(f64::MAX)));
        let function = if data_type.is_integer() { "avg" } else { pick(rng, &["sum", "avg"]) };
        return Aggregate { sql: format!("{function}({x})"), rounding_guard: Some(guard) };
    }
    let mut sql = pick(rng, &forms);
    if rng.random_bool(0.1) {
        sql += &format!(" FILTER (WHERE {})", predicate::sql(&leaf(rng, columns)));
    }
    Aggregate { sql, rounding_guard: None }
}
