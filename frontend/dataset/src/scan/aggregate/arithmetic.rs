//! Integer and decimal expressions as 64-bit arithmetic.
//!
//! The columns' bounds must show that every step fits both 64 bits and its SQL type. Then nothing
//! overflows, wraps or rounds, and the result is DataFusion's.

use charcloth_storage_columnar::{Arithmetic, Bounds, Described, Summary, ordinal};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr};

use crate::scan::expression::Expr;
use crate::scan::predicate::{column, literal};

/// An expression whose value, times ten to the `scale`, lies in `min..=max`.
pub(super) struct Bounded {
    pub arithmetic: Arithmetic,
    pub scale: i8,
    min: i64,
    max: i64,
}

impl Bounded {
    pub fn of(expr: &Expr, table: &Schema, summary: &Summary) -> Option<Self> {
        let (scale, least, greatest) = numeric_type(&expr.data_type(table).ok()?)?;
        let of = |expr| Self::of(expr, table, summary);
        let bounded = if let Some(column) = column(expr) {
            Self { scale, ..Self::column(column, summary)? }
        } else if let Some(value) = literal(expr).filter(|value| !value.is_null()) {
            Self::constant(
                i64::try_from(*ordinal::of(&value.to_array().ok()?)?.first()?).ok()?,
                scale,
            )
        } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
            of(cast.expr())?.rescaled(scale)?
        } else {
            let binary = expr.downcast_ref::<BinaryExpr>()?;
            let (left, right) = (of(binary.left())?, of(binary.right())?);
            match binary.op() {
                Operator::Plus => left.rescaled(scale)?.combine(
                    right.rescaled(scale)?,
                    Arithmetic::Add,
                    i64::checked_add,
                )?,
                Operator::Minus => left.rescaled(scale)?.combine(
                    right.rescaled(scale)?,
                    Arithmetic::Subtract,
                    i64::checked_sub,
                )?,
                Operator::Multiply => left.times(right)?,
                _ => return None,
            }
        };
        (bounded.scale == scale
            && least <= bounded.min.into()
            && i128::from(bounded.max) <= greatest)
            .then_some(bounded)
    }

    /// The ordinals of a column of any type that has them.
    pub fn column(column: usize, summary: &Summary) -> Option<Self> {
        let Bounds::Ordinals { min, max, .. } = summary.statistics(column).ok()?.bounds else {
            return None;
        };
        Some(Self {
            arithmetic: Arithmetic::Column(column),
            scale: 0,
            min: min.try_into().ok()?,
            max: max.try_into().ok()?,
        })
    }

    /// Whether the sum of this many values fits in 64 bits.
    pub fn sums_safely(&self, rows: usize) -> bool {
        [self.min, self.max].iter().all(|bound| bound.checked_mul(rows as i64).is_some())
    }

    fn constant(value: i64, scale: i8) -> Self {
        Self { arithmetic: Arithmetic::Constant(value), scale, min: value, max: value }
    }

    /// The same value with more digits after the point. Fewer would round.
    fn rescaled(self, scale: i8) -> Option<Self> {
        let digits = scale.checked_sub(self.scale)?;
        match 10i64.checked_pow(digits.try_into().ok()?)? {
            1 => Some(self),
            factor => self.times(Self::constant(factor, digits)),
        }
    }

    fn times(self, other: Self) -> Option<Self> {
        let scale = self.scale.checked_add(other.scale)?;
        Some(Self { scale, ..self.combine(other, Arithmetic::Multiply, i64::checked_mul)? })
    }

    /// Each operation has its extremes where both operands have one.
    fn combine(
        self,
        other: Self,
        node: fn(Box<[Arithmetic; 2]>) -> Arithmetic,
        op: fn(i64, i64) -> Option<i64>,
    ) -> Option<Self> {
        let corners = [
            op(self.min, other.min)?,
            op(self.min, other.max)?,
            op(self.max, other.min)?,
            op(self.max, other.max)?,
        ];
        let (min, max) = (corners.into_iter().min()?, corners.into_iter().max()?);
        let arithmetic = match [self.arithmetic, other.arithmetic] {
            [Arithmetic::Constant(_), Arithmetic::Constant(_)] => Arithmetic::Constant(min),
            sides => node(Box::new(sides)),
        };
        Some(Self { arithmetic, scale: self.scale, min, max })
    }
}

/// The scale of an integer or decimal type, and the least and greatest number that it stores.
pub(super) fn numeric_type(data_type: &DataType) -> Option<(i8, i128, i128)> {
    let bits = 8 * data_type.primitive_width()? as u32;
    match *data_type {
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale) => {
            let greatest = 10i128.checked_pow(precision.into())? - 1;
            Some((scale, -greatest, greatest))
        }
        _ if data_type.is_signed_integer() => Some((0, -1 << (bits - 1), (1 << (bits - 1)) - 1)),
        _ if data_type.is_unsigned_integer() => Some((0, 0, (1 << bits) - 1)),
        _ => None,
    }
}
