//! DataFusion's filters in the columnar crate's vocabulary. What has no word there stays DataFusion's.

use charcloth_storage_columnar::{Pattern, Predicate, Ranges, Successor, Test, ordinal, strings};
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
};

use super::expression::{Expr, Expression, is_movable};

/// The ordinals of -0.0 and 0.0, which DataFusion's comparisons equate. Its `IN` does not.
const ZEROS: (i128, i128) = (-1, 0);

/// Holds exactly where `expr` is true.
pub(super) fn exact(expr: &Expr, table: &Schema) -> Result<Predicate> {
    connect(expr, &|leaf| native(leaf, table).map_or_else(|| computed(leaf, table), Ok))
}

/// Leaves all of `expr` to DataFusion.
pub(super) fn computed(expr: &Expr, table: &Schema) -> Result<Predicate> {
    Ok(Predicate::Computed(Expression::new(expr, table)?.memoised()))
}

/// Holds for at least the rows that the join, top-k or aggregate behind a dynamic filter needs.
pub(super) fn hint(expr: &Expr, table: &Schema) -> Result<Predicate> {
    connect(expr, &|leaf| {
        if !is_movable(leaf) || may_confuse_zeros(leaf, table) {
            return Ok(Predicate::all([]));
        }
        // A partitioned join routes each row to its partition's filter; passing any is enough.
        if let Some(case) = leaf.downcast_ref::<CaseExpr>() {
            let branches =
                case.when_then_expr().iter().map(|(_, then)| then).chain(case.else_expr());
            let any = Predicate::any(
                branches.map(|branch| hint(branch, table)).collect::<Result<Vec<_>>>()?,
            );
            if !any.is_computed() {
                return Ok(any);
            }
        }
        exact(leaf, table)
    })
}

/// Sorts tell -0.0 from 0.0 and comparisons do not; joins do not and `IN` does. So of the conditions
/// on floats, only a comparison with another number is sure to agree with its origin.
fn may_confuse_zeros(expr: &Expr, table: &Schema) -> bool {
    let is_float = |node: &Expr| Ok(node.data_type(table)?.is_floating());
    let has_floats = expr.exists(is_float).unwrap_or(true);
    let is_sure = match native(expr, table) {
        Some(Predicate::Matches(..)) => comparison(expr).and_then(|(_, _, value)| value.cast_to(&DataType::Float64).ok())
            .is_some_and(|value| matches!(value, ScalarValue::Float64(Some(value)) if value != 0.0 && !value.is_nan())),
        Some(_) => true,
        None => false,
    };
    has_floats && !is_sure
}

/// Follows `AND` and `OR` down to the leaves.
fn connect(expr: &Expr, leaf: &dyn Fn(&Expr) -> Result<Predicate>) -> Result<Predicate> {
    let Some(root) =
        expr.downcast_ref::<BinaryExpr>().filter(|binary| binary.op().is_logic_operator())
    else {
        return leaf(expr);
    };
    // A loop, because a long chain of one operator is as deep as it is long.
    let (mut parts, mut rest) = (Vec::new(), vec![expr]);
    while let Some(next) = rest.pop() {
        match next.downcast_ref::<BinaryExpr>().filter(|binary| binary.op() == root.op()) {
            Some(binary) => rest.extend([binary.right(), binary.left()]),
            None => parts.push(connect(next, leaf)?),
        }
    }
    Ok(if *root.op() == Operator::And { Predicate::all(parts) } else { Predicate::any(parts) })
}

fn native(expr: &Expr, table: &Schema) -> Option<Predicate> {
    if let Some(ScalarValue::Boolean(value)) = literal(expr) {
        return Some(if *value == Some(true) { Predicate::all([]) } else { Predicate::any([]) });
    }
    if let Some(is_null) = expr.downcast_ref::<IsNullExpr>() {
        return column(is_null.arg()).map(Predicate::IsNull);
    }
    if let Some(is_not_null) = expr.downcast_ref::<IsNotNullExpr>() {
        return column(is_not_null.arg()).map(Predicate::IsNotNull);
    }
    if let Some(not) = expr.downcast_ref::<NotExpr>() {
        // Where the inner test is unknown its column is null, and no test passes a null.
        let Predicate::Matches(column, test) = two_valued(not.arg(), table)? else { return None };
        return Some(Predicate::Matches(column, test.negate()?));
    }
    match comparison(expr) {
        Some((column, Operator::IsNotDistinctFrom, value)) if value.is_null() => {
            Some(Predicate::IsNull(column))
        }
        Some((column, Operator::IsDistinctFrom, value)) if value.is_null() => {
            Some(Predicate::IsNotNull(column))
        }
        Some((column, Operator::IsNotDistinctFrom, value)) => {
            compare(column, Operator::Eq, value, table)
        }
        Some((column, Operator::IsDistinctFrom, value)) => Some(Predicate::any([
            Predicate::IsNull(column),
            compare(column, Operator::NotEq, value, table)?,
        ])),
        _ => two_valued(expr, table),
    }
}

/// An expression on one column that is unknown exactly where the column is null.
fn two_valued(expr: &Expr, table: &Schema) -> Option<Predicate> {
    let negate_if = |negated, test: Test| if negated { test.negate() } else { Some(test) };
    if let Some(column) = column(expr) {
        return compare(column, Operator::Eq, &ScalarValue::Boolean(Some(true)), table);
    }
    if let Some(list) = expr.downcast_ref::<InListExpr>() {
        let column = column(list.expr())?;
        let values = ScalarValue::iter_to_array(
            list.list().iter().map(|item| literal(item).cloned()).collect::<Option<Vec<_>>>()?,
        );
        let values = values.ok().filter(|values| fits(values, column, table))?;
        let test = match ordinal::of(&values) {
            Some(ordinals) => Test::Ordinals(Ranges::of(ordinals)),
            None => Test::Strings(Ranges::of(
                strings::of(&values)?.into_iter().map(Vec::from).collect(),
            )),
        };
        return Some(Predicate::Matches(column, negate_if(list.negated(), test)?));
    }
    if let Some(like) = expr.downcast_ref::<LikeExpr>().filter(|like| !like.case_insensitive()) {
        let column =
            column(like.expr()).filter(|&column| table.field(column).data_type().is_string())?;
        let test = like_test(literal(like.pattern())?.try_as_str()??)?;
        return Some(Predicate::Matches(column, negate_if(like.negated(), test)?));
    }
    let (column, op, value) = comparison(expr)?;
    compare(column, op, value, table)
}

fn like_test(pattern: &str) -> Option<Test> {
    if pattern.contains(['_', '\\']) {
        return None;
    }
    Some(match pattern.split('%').collect::<Vec<_>>()[..] {
        [prefix, ""] => Test::Strings(Ranges::starting_with(prefix.as_bytes())),
        [prefix, ref middle @ .., suffix] => {
            Test::Like(Box::new(Pattern::new(prefix, middle, suffix)))
        }
        _ => Test::Strings(Ranges::of(vec![pattern.into()])),
    })
}

pub(super) fn is_comparison(op: Operator) -> bool {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

/// A column against a constant, turned so that the column comes first.
fn comparison(expr: &Expr) -> Option<(usize, Operator, &ScalarValue)> {
    let binary = expr.downcast_ref::<BinaryExpr>().filter(|binary| is_comparison(*binary.op()))?;
    let (left, op, right) = (binary.left(), *binary.op(), binary.right());
    match column(left) {
        Some(column) => Some((column, op, literal(right)?)),
        None => Some((column(right)?, op.swap()?, literal(left)?)),
    }
}

fn compare(column: usize, op: Operator, value: &ScalarValue, table: &Schema) -> Option<Predicate> {
    let value = value.to_array().ok().filter(|value| fits(value, column, table))?;
    let test = match ordinal::of(&value).as_deref() {
        Some(&[key]) if value.data_type().is_floating() && (key == ZEROS.0 || key == ZEROS.1) => {
            Test::Ordinals(ranges(op, ZEROS.0, &ZEROS.1)?)
        }
        Some(&[key]) => Test::Ordinals(ranges(op, key, &key)?),
        _ => {
            let key = strings::of(&value)?.first()?.to_vec();
            Test::Strings(ranges(op, key.clone(), &key)?)
        }
    };
    Some(Predicate::Matches(column, test))
}

/// The keys that stand in `op` to a value, which equals the keys from `first` to `last`.
fn ranges<K: Successor>(op: Operator, first: K, last: &K) -> Option<Ranges<K>> {
    let (at_least, above) = (Ranges::at_least(first), Ranges::above(last));
    Some(match op {
        Operator::Eq => at_least.intersection(&above.complement()),
        Operator::NotEq => at_least.complement().union(&above),
        Operator::Lt => at_least.complement(),
        Operator::LtEq => above.complement(),
        Operator::Gt => above,
        Operator::GtEq => at_least,
        _ => return None,
    })
}

/// Whether the constants have the column's very type, and none is null.
fn fits(values: &ArrayRef, column: usize, table: &Schema) -> bool {
    values.data_type() == table.field(column).data_type() && values.null_count() == 0
}

pub(crate) fn column(expr: &Expr) -> Option<usize> {
    expr.downcast_ref().map(Column::index)
}

pub(super) fn literal(expr: &Expr) -> Option<&ScalarValue> {
    expr.downcast_ref().map(Literal::value)
}
