//! Whether every row that passes some filters passes another. A "no" is always safe.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::utils::{split_binary, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

/// Whether `goal` is true of each row of which all of `facts` are.
pub(super) fn implies(facts: &[Expr], goal: &Expr) -> bool {
    facts.iter().any(|fact| follows(fact, goal))
        || match goal {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
                implies(facts, left) && implies(facts, right)
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                implies(facts, left) || implies(facts, right)
            }
            _ => false,
        }
}

fn follows(fact: &Expr, goal: &Expr) -> bool {
    match fact {
        _ if is_same(fact, goal) => true,
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) => {
            split_binary(fact, Operator::Or).into_iter().all(|case| {
                implies(&split_conjunction(case).into_iter().cloned().collect::<Vec<_>>(), goal)
            })
        }
        Expr::InList(InList { expr, list, negated: false }) => {
            let cases = split_binary(goal, Operator::Or);
            let equal_to = |value| Bound::new(expr, Operator::Eq, value);
            let passes = |value| equal_to(value).is_some_and(|b| cases.iter().any(|c| b.meets(c)));
            list.iter().all(passes)
        }
        _ => Bound::of(fact).is_some_and(|bound| bound.meets(goal)),
    }
}

/// Equality, with the time zones of literals, which DataFusion's own ignores.
pub(super) fn is_same(a: &Expr, b: &Expr) -> bool {
    a == b && literal_types(a) == literal_types(b)
}

fn literal_types(expr: &Expr) -> Vec<DataType> {
    let mut types = Vec::new();
    let _ = expr.apply(|part| {
        types.extend(part.as_literal().map(ScalarValue::data_type));
        Ok(TreeNodeRecursion::Continue)
    });
    types
}

/// A comparison with a constant.
struct Bound<'a> {
    subject: &'a Expr,
    /// How the subject may compare with `value`.
    allowed: &'static [Ordering],
    value: &'a ScalarValue,
}

impl<'a> Bound<'a> {
    fn of(expr: &'a Expr) -> Option<Self> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return None };
        Self::new(left, *op, right).or_else(|| Self::new(right, op.swap()?, left))
    }

    fn new(subject: &'a Expr, op: Operator, value: &'a Expr) -> Option<Self> {
        let allowed: &[_] = match op {
            Operator::Lt => &[Less],
            Operator::LtEq => &[Less, Equal],
            Operator::Eq => &[Equal],
            Operator::GtEq => &[Equal, Greater],
            Operator::Gt => &[Greater],
            Operator::NotEq => &[Less, Greater],
            _ => return None,
        };
        let value = value.as_literal().filter(|value| is_plainly_ordered(value))?;
        Some(Self { subject, allowed, value })
    }

    /// Whether `goal` holds wherever this does.
    fn meets(&self, goal: &Expr) -> bool {
        match goal {
            Expr::IsNotNull(subject) => is_same(self.subject, subject),
            // A list of floats tells -0.0 from 0.0, and a comparison does not.
            Expr::InList(InList { expr, list, negated })
                if !self.value.data_type().is_floating() =>
            {
                let op = if *negated { Operator::NotEq } else { Operator::Eq };
                let is_met =
                    |value| Bound::new(expr, op, value).is_some_and(|b| self.lies_within(&b));
                if *negated { list.iter().all(is_met) } else { list.iter().any(is_met) }
            }
            _ => Bound::of(goal).is_some_and(|goal| self.lies_within(&goal)),
        }
    }

    fn lies_within(&self, goal: &Bound) -> bool {
        if self.value.data_type() != goal.value.data_type() {
            return false;
        }
        let Some(ours_to_theirs) = self.value.partial_cmp(goal.value) else { return false };
        let is_allowed = |to_ours: &Ordering| match (*to_ours, ours_to_theirs) {
            (Equal, to_theirs) | (to_theirs, Equal) => goal.allowed.contains(&to_theirs),
            (a, b) if a == b => goal.allowed.contains(&a),
            // Such a subject can be on either side of the goal's value.
            _ => false,
        };
        self.allowed.iter().all(is_allowed) && is_same(self.subject, goal.subject)
    }
}

/// Whether DataFusion's evaluator orders this among other such values as `partial_cmp` does.
fn is_plainly_ordered(value: &ScalarValue) -> bool {
    let is_plain = |float: f64| !float.is_nan() && float.to_bits() != (-0.0f64).to_bits();
    match value {
        _ if value.is_null() => false,
        ScalarValue::Float16(float) => float.is_some_and(|float| is_plain(float.into())),
        ScalarValue::Float32(float) => float.is_some_and(|float| is_plain(float.into())),
        ScalarValue::Float64(float) => float.is_some_and(is_plain),
        ScalarValue::Dictionary(_, inner) => {
            !inner.data_type().is_floating() && is_plainly_ordered(inner)
        }
        _ => {
            let kind = value.data_type();
            kind.is_numeric()
                || kind.is_string()
                || kind.is_temporal() && !matches!(kind, DataType::Interval(_))
        }
    }
}
