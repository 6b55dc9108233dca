//! How the scan gets the partial state that each aggregate function's final step expects.

use std::any::Any;
use std::sync::Arc;

use charcloth_storage_columnar::{Arithmetic, Fold, Measure, ordinal};
use datafusion::arrow::datatypes::DataType;
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::CastExpr;

use super::Input;
use super::arithmetic::{Bounded, numeric_type};
use crate::scan::expression::{Expr, Expression, is_flat};
use crate::scan::predicate::{column, literal};

#[derive(Debug)]
pub(super) enum State {
    /// The state's columns are figures of the measure at this place.
    Native(usize, &'static [Figure]),
    /// DataFusion's accumulator is given the scan's groups.
    Accumulated(Accumulated),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Figure {
    Count,
    /// This and `Value` are null for a group without values.
    Divisor,
    Value,
}

#[derive(Debug)]
pub(super) struct Accumulated {
    pub function: Arc<AggregateFunctionExpr>,
    pub arguments: Vec<Expression>,
    pub filter: Option<Expression>,
    /// The state's columns, if it only counts and sums one argument's floats.
    pub float_figures: Option<&'static [Figure]>,
}

impl State {
    /// Adds what it needs to `measures`. `None` if the function cannot run in the scan.
    pub fn plan(
        function: &Arc<AggregateFunctionExpr>,
        filter: Option<&Expr>,
        input: &Input,
        summed_rows: usize,
        measures: &mut Vec<Measure>,
    ) -> Option<Self> {
        if function.is_distinct() || !function.order_bys().is_empty() {
            return None;
        }
        let arguments = function
            .expressions()
            .iter()
            .map(|expr| input.on_table(expr))
            .collect::<Option<Vec<_>>>()?;
        if let ([argument], None) = (&arguments[..], filter)
            && let Some((measure, figures)) = native(function, argument, input, summed_rows)
        {
            let place = measures.iter().position(|known| *known == measure).unwrap_or_else(|| {
                measures.push(measure);
                measures.len() - 1
            });
            return Some(Self::Native(place, figures));
        }
        let table = input.table();
        let expression =
            |expr: &Expr| Expression::new(expr, table).ok().filter(|_| is_flat(expr, table));
        let filter = match filter {
            Some(filter) => Some(expression(&input.on_table(filter)?)?),
            None => None,
        };
        let is_float = |expr: &Expr| expr.data_type(table).is_ok_and(|t| t == DataType::Float64);
        let float_figures =
            float_figures(function).filter(|_| filter.is_none() && arguments.iter().all(is_float));
        let arguments = arguments.iter().map(expression).collect::<Option<_>>()?;
        let accumulated =
            Accumulated { function: Arc::clone(function), arguments, filter, float_figures };
        (has_small_state(function) && function.groups_accumulator_supported())
            .then_some(Self::Accumulated(accumulated))
    }

    pub fn evaluates_an_expression(&self) -> bool {
        let Self::Accumulated(state) = self else { return false };
        !state.arguments.iter().chain(&state.filter).all(Expression::is_column)
    }

    pub fn is_native(&self) -> bool {
        matches!(self, Self::Native(..))
    }

    /// The state's columns, if the scan computes them itself.
    pub fn figures(&self) -> Option<&'static [Figure]> {
        match self {
            Self::Native(_, figures) => Some(figures),
            Self::Accumulated(state) => state.float_figures,
        }
    }

    pub fn cannot_fail(&self) -> bool {
        self.figures().is_some() && !self.evaluates_an_expression()
    }
}

/// Whether a group's state has a fixed size. One that is a list grows with the rows.
pub(crate) fn has_small_state(function: &AggregateFunctionExpr) -> bool {
    let is_small =
        |data_type: &DataType| data_type.is_primitive() || *data_type == DataType::Boolean;
    function
        .state_fields()
        .is_ok_and(|fields| fields.iter().all(|field| is_small(field.data_type())))
}

/// The state of `sum` or `avg`.
fn sum_figures(function: &AggregateFunctionExpr) -> Option<&'static [Figure]> {
    let udf: &dyn Any = function.fun().inner().as_ref();
    let sum = udf.is::<Sum>().then_some(&[Figure::Value][..]);
    sum.or(udf.is::<Avg>().then_some(&[Figure::Divisor, Figure::Value]))
}

fn float_figures(function: &AggregateFunctionExpr) -> Option<&'static [Figure]> {
    let fields = function.state_fields().ok()?;
    let is_float = *fields.last()?.data_type() == DataType::Float64;
    sum_figures(function).filter(|figures| is_float && figures.len() == fields.len())
}

fn native(
    function: &AggregateFunctionExpr,
    argument: &Expr,
    input: &Input,
    summed_rows: usize,
) -> Option<(Measure, &'static [Figure])> {
    let (table, summary) = (input.table(), input.summary());
    let udf: &dyn Any = function.fun().inner().as_ref();
    let fields = function.state_fields().ok()?;
    let value_type = fields.last()?.data_type();

    let (fold, of, figures): (_, _, &[_]) = if udf.is::<Count>() {
        let constant =
            || literal(argument).filter(|value| !value.is_null()).map(|_| Arithmetic::Constant(1));
        (Fold::Count, column(argument).map(Arithmetic::Column).or_else(constant)?, &[Figure::Count])
    } else if udf.is::<Min>() || udf.is::<Max>() {
        let is_ordered = ordinal::supports(value_type)
            && !value_type.is_floating()
            && argument.data_type(table).ok()? == *value_type;
        let bounded = column(argument).map_or_else(
            || Bounded::of(argument, table, summary),
            |column| Bounded::column(column, summary),
        );
        let fold = if udf.is::<Min>() { Fold::Min } else { Fold::Max };
        (fold, bounded.filter(|_| is_ordered)?.arithmetic, &[Figure::Value])
    } else {
        let figures = sum_figures(function)?;
        // Integers are averaged as floats. Their exact sum differs only by rounding.
        let (argument, scale) = match argument.downcast_ref::<CastExpr>() {
            Some(cast)
                if *cast.cast_type() == DataType::Float64 && *value_type == DataType::Float64 =>
            {
                (cast.expr(), 0)
            }
            _ => (argument, numeric_type(value_type)?.0),
        };

        let bounded = Bounded::of(argument, table, summary)
            .filter(|bounded| bounded.scale == scale && bounded.sums_safely(summed_rows))?;
        (Fold::Sum, bounded.arithmetic, figures)
    };
    (figures.len() == fields.len()).then_some((Measure { fold, of }, figures))
}
