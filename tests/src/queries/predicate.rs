//! Random filters, as expressions for the DataFrame API and as SQL.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::functions::core::expr_ext::FieldAccessor;
use datafusion::logical_expr::Operator::{self, *};
use datafusion::logical_expr::binary_expr;
use datafusion::prelude::*;
use datafusion::sql::unparser::expr_to_sql;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::literal::{self, literal};
use super::relation::Column;
use crate::arrays::WORDS;
use crate::pick;

pub(super) const COMPARISONS: [Operator; 12] =
    [Eq, Eq, NotEq, Lt, Lt, LtEq, Gt, Gt, GtEq, GtEq, IsDistinctFrom, IsNotDistinctFrom];

/// A condition on `columns`, which never fails.
pub(super) fn predicate(rng: &mut TestRng, columns: &[Column]) -> Expr {
    let depth = pick(rng, &[0, 0, 0, 1, 1, 2]);
    nested(rng, columns, depth)
}

fn nested(rng: &mut TestRng, columns: &[Column], depth: usize) -> Expr {
    if depth == 0 {
        return leaf(rng, columns);
    }
    let first = nested(rng, columns, depth - 1);
    match rng.random_range(0..10) {
        0 => !first,
        1 => first.is_not_true(),
        2..=5 => first.or(leaf(rng, columns)),
        _ => leaf(rng, columns).and(first),
    }
}

pub(super) fn leaf(rng: &mut TestRng, columns: &[Column]) -> Expr {
    // A column with few values makes filters that keep all rows or none.
    let mut column = pick(rng, columns);
    if column.values.len() < 3 {
        column = pick(rng, columns);
    }
    let (name, op) = (ident(&column.name), pick(rng, &COMPARISONS));
    if !column.is_flat() {
        return on_nested(rng, &column);
    }
    let constant = |rng: &mut TestRng| lit(literal(rng, &column));
    match rng.random_range(0..20) {
        0 => pick(rng, &[name.clone().is_null(), name.is_not_null()]),
        1..=3 => {
            let mut list = Vec::from_iter((0..pick(rng, &[1, 2, 4, 15])).map(|_| constant(rng)));
            // The oracle merges lists as if NULL were a value.
            let is_value = |item: &Expr| item.as_literal().is_none_or(|value| !value.is_null());
            if list.iter().any(is_value) {
                list.retain(is_value);
            }
            name.in_list(list, rng.random_bool(0.3))
        }
        4 | 5 => {
            let mut ends = [literal(rng, &column), literal(rng, &column)];
            if ends[0] > ends[1] {
                ends.reverse();
            }
            let [low, high] = ends.map(lit);
            if rng.random_bool(0.8) { name.between(low, high) } else { name.not_between(low, high) }
        }
        6 => binary_expr(constant(rng), op, name),
        7 => {
            let mut alike = columns.to_vec();
            alike.retain(|other| other.data_type == column.data_type);
            binary_expr(name, op, ident(pick(rng, &alike).name))
        }
        8 if column.data_type.is_integer() => binary_expr(name % lit(3i64), op, lit(1i64)),
        8 if column.data_type.is_string() => binary_expr(length(name), op, lit(3i64)),
        8 if column.data_type.is_floating() => binary_expr(abs(name), op, constant(rng)),
        9..=13 if column.plain_type().is_string() => like(rng, &column),
        9..=13 if column.data_type == DataType::Boolean => name,
        _ => binary_expr(name, op, constant(rng)),
    }
}

fn like(rng: &mut TestRng, column: &Column) -> Expr {
    let text = literal(rng, column).to_string();
    let start: String = text.chars().take(rng.random_range(0..4)).collect();
    let (first, second) = (pick(rng, &WORDS), pick(rng, &WORDS));
    let patterns = [
        format!("{start}%"),
        format!("{start}%"),
        format!("{start}%{first}"),
        format!("%{first}"),
        format!("%{first}%{second}%"),
        text,
    ];
    let (name, pattern) = (ident(&column.name), lit(pick(rng, &patterns)));
    match rng.random_range(0..8) {
        0 => name.ilike(pattern),
        1 | 2 => name.not_like(pattern),
        _ => name.like(pattern),
    }
}

fn on_nested(rng: &mut TestRng, column: &Column) -> Expr {
    let name = ident(&column.name);
    let tested = match column.data_type {
        _ if rng.random_bool(0.4) => name,
        DataType::List(_) | DataType::LargeList(_) => return array_length(name).gt(lit(1i64)),
        DataType::Struct(_) => name.field("a"),
        _ => name,
    };
    if rng.random_bool(0.3) { tested.is_null() } else { tested.is_not_null() }
}

pub(super) fn sql(predicate: &Expr) -> String {
    // The unparser writes a placeholder's name as it is, and cannot write many of the literals.
    let spelt = predicate.clone().transform_down(|node| {
        Ok(match &node {
            Expr::Literal(value, _) => Transformed::yes(placeholder(literal::sql(value))),
            // A field's name has to stay a literal.
            Expr::ScalarFunction(_) => Transformed::new(node, false, TreeNodeRecursion::Jump),
            _ => Transformed::no(node),
        })
    });
    spelt.and_then(|spelt| expr_to_sql(&spelt.data)).expect("a predicate that SQL has").to_string()
}
