//! Filters that are equal to, a little narrower than or a little wider than a given one. A cache of
//! the given one may serve the first two kinds, and must not serve the last.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::Operator::*;
use datafusion::logical_expr::{BinaryExpr, binary_expr};
use datafusion::prelude::{Expr, ident, lit};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::literal::{beside, literal};
use super::predicate::{COMPARISONS, leaf};
use super::relation::Column;
use crate::pick;

pub(super) fn nearby(rng: &mut TestRng, filter: &Expr, columns: &[Column]) -> Expr {
    let filter = filter.clone();
    match rng.random_range(0..20) {
        0 | 1 => filter,
        2..=4 => filter.and(leaf(rng, columns)),
        5 => filter.or(leaf(rng, columns)),
        6 => filter.or(ident(pick(rng, columns).name).is_null()),
        9..=13 if with_bounds_included(&filter) != filter => with_bounds_included(&filter),
        7 | 8 => nudged(rng, filter, columns).and(leaf(rng, columns)),
        _ => nudged(rng, filter, columns),
    }
}

/// Wider by the least that it can be: by the rows that are equal to a bound, or null.
fn with_bounds_included(filter: &Expr) -> Expr {
    let include = |mut part: Expr| {
        if let Expr::BinaryExpr(BinaryExpr { op, .. }) = &mut part {
            *op = match *op {
                Lt => LtEq,
                Gt => GtEq,
                NotEq => IsDistinctFrom,
                other => other,
            };
        }
        Ok(Transformed::yes(part))
    };
    filter.clone().transform_up(include).expect("a change that cannot fail").data
}

/// With one small change to one of its parts.
fn nudged(rng: &mut TestRng, filter: Expr, columns: &[Column]) -> Expr {
    let column_of = |expr: &Expr| {
        let name = &expr.try_as_col()?.name;
        columns.iter().find(|column| column.name == *name && column.is_flat())
    };
    let moved = |rng: &mut TestRng, tested: &Expr, bound: &Expr| {
        let pair = column_of(tested).zip(bound.as_literal());
        pair.map_or(bound.clone(), |(column, value)| lit(beside(rng, column, value)))
    };
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (And | Or), right }) => {
            let (kept, other) = pick(rng, &[(&left, &right), (&right, &left)]);
            let (kept, other) = (*kept.clone(), *other.clone());
            match rng.random_range(0..6) {
                0 => kept,
                1 => binary_expr(kept, if op == And { Or } else { And }, other),
                _ => binary_expr(kept, op, nudged(rng, other, columns)),
            }
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match rng.random_range(0..8) {
            0 => binary_expr(*left, pick(rng, &COMPARISONS), *right),
            1 => binary_expr(*right, pick(rng, &[op, op.swap().unwrap_or(op)]), *left),
            2..=4 => binary_expr(moved(rng, &right, &left), op, moved(rng, &left, &right)),
            _ => {
                let twin = match op {
                    Lt => LtEq,
                    LtEq => pick(rng, &[Lt, Eq]),
                    Gt => GtEq,
                    GtEq => pick(rng, &[Gt, Eq]),
                    Eq => pick(rng, &[LtEq, GtEq, IsNotDistinctFrom]),
                    NotEq => pick(rng, &[Lt, GtEq, IsDistinctFrom]),
                    IsDistinctFrom => NotEq,
                    _ => Eq,
                };
                binary_expr(*left, twin, *right)
            }
        },
        Expr::Between(mut range) => {
            match rng.random_range(0..4) {
                0 => return binary_expr(*range.expr, pick(rng, &[Eq, Gt, GtEq]), *range.low),
                1 => *range.low = moved(rng, &range.expr, &range.low),
                _ => *range.high = moved(rng, &range.expr, &range.high),
            }
            Expr::Between(range)
        }
        Expr::InList(mut list) => {
            match (rng.random_range(0..4), column_of(&list.expr)) {
                (0, _) => return (*list.expr).eq(pick(rng, &list.list)),
                (1 | 2, Some(column)) => list.list.push(lit(literal(rng, column))),
                _ => list.list.truncate(list.list.len().div_ceil(2)),
            }
            Expr::InList(list)
        }
        Expr::Like(mut like) => {
            let pattern = like.pattern.as_literal().map(ToString::to_string).unwrap_or_default();
            let shorter: String = pattern.chars().take(1).collect();
            let longer = pattern.trim_end_matches('%');
            *like.pattern = lit(pick(rng, &[format!("{shorter}%"), format!("{longer}a%")]));
            Expr::Like(like)
        }
        Expr::Not(inner) if rng.random_bool(0.3) => inner.is_not_true(),
        Expr::Not(inner) => !nudged(rng, *inner, columns),
        Expr::IsNotTrue(inner) if rng.random_bool(0.3) => !*inner,
        Expr::IsNotTrue(inner) => nudged(rng, *inner, columns).is_not_true(),
        other => !other,
    }
}
