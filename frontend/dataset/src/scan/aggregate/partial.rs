//! Turns chunks into batches of partial aggregates.

use std::cell::LazyCell;
use std::sync::Arc;

use charcloth_storage_columnar::{
    Aggregator, EncodedBatch, Function, Groups, Selection, Totals, ordinal,
};
use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch, UInt64Array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::cast::as_float64_array;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::EmitTo;

use super::Aggregation;
use super::span::Spanned;
use super::state::{Accumulated, Figure, State};
use crate::error::columnar_error;
use crate::scan::expression::Expression;
use crate::scan::output::{Output, SMALLEST_BATCH, batch_of};

impl Aggregation {
    /// The output of one partition. `schema` has the keys, and then each function's state.
    pub fn start(self: &Arc<Self>, schema: SchemaRef, context: &TaskContext) -> Box<dyn Output> {
        if let Some(spanned) = Spanned::start(self, &schema, context) {
            return Box::new(spanned);
        }
        Box::new(Partial {
            aggregator: Aggregator::new(self.keys.clone(), self.measures.clone()),
            accumulated: vec![Vec::new(); self.states.len()],
            plan: Arc::clone(self),
            schema,
        })
    }

    pub(super) fn columns(&self) -> Vec<usize> {
        let keys = self.keys.iter().flat_map(|key| key.columns()).copied();
        let measures = self.measures.iter().flat_map(|measure| measure.of.columns());
        let expressions = self.states.iter().filter_map(|state| match state {
            State::Accumulated(state) => Some(state.arguments.iter().chain(&state.filter)),
            State::Native(..) => None,
        });
        keys.chain(measures)
            .chain(expressions.flatten().flat_map(Expression::columns).copied())
            .collect()
    }

    /// Puts the states after the keys' `columns`, and empties `accumulated`.
    pub(super) fn batch(
        &self,
        schema: &SchemaRef,
        mut columns: Vec<ArrayRef>,
        totals: &[Totals],
        accumulated: &mut [Waiting],
        rows: usize,
    ) -> Result<RecordBatch> {
        for (place, state) in self.states.iter().enumerate() {
            if let State::Native(measure, figures) = state {
                for &figure in *figures {
                    let data_type = schema.field(columns.len()).data_type();
                    columns.push(array_of(figure, &totals[*measure], data_type)?);
                }
            }
            let chunks = accumulated.get_mut(place).map(std::mem::take).unwrap_or_default();
            for column in 0..chunks.first().map_or(0, Vec::len) {
                let parts: Vec<_> = chunks.iter().map(|chunk| chunk[column].as_ref()).collect();
                columns.push(concat(&parts)?);
            }
        }
        batch_of(schema, columns, rows)
    }
}

/// The columns of one function's state, from each waiting chunk. A native function has none.
type Waiting = Vec<Vec<ArrayRef>>;

struct Partial {
    plan: Arc<Aggregation>,
    schema: SchemaRef,
    aggregator: Aggregator,
    accumulated: Vec<Waiting>,
}

impl Output for Partial {
    fn columns(&self) -> Vec<usize> {
        self.plan.columns()
    }

    fn push(&mut self, chunk: &EncodedBatch, selection: &Selection) -> Result<()> {
        let groups = self.aggregator.push(chunk, selection).map_err(columnar_error)?;
        let of_rows = LazyCell::new(|| groups.of_rows());
        for (state, waiting) in self.plan.states.iter().zip(&mut self.accumulated) {
            if let State::Accumulated(state) = state {
                waiting.push(accumulate(state, chunk, selection, &groups, &of_rows)?);
            }
        }
        Ok(())
    }

    fn is_ready(&self, _: bool) -> bool {
        self.aggregator.pending() >= SMALLEST_BATCH
    }

    fn take(&mut self) -> Result<Option<RecordBatch>> {
        let rows = self.aggregator.pending();
        if rows == 0 {
            return Ok(None);
        }
        let (keys, totals) = self.aggregator.take().map_err(columnar_error)?;
        self.plan.batch(&self.schema, keys, &totals, &mut self.accumulated, rows).map(Some)
    }
}

fn accumulate(
    state: &Accumulated,
    chunk: &EncodedBatch,
    selection: &Selection,
    groups: &Groups,
    of_rows: &LazyCell<Vec<usize>, impl FnOnce() -> Vec<usize>>,
) -> Result<Vec<ArrayRef>> {
    let evaluate = |expression: &Expression| {
        expression.evaluate_selected(chunk, selection).map_err(columnar_error)
    };
    if let (Some(figures), [argument]) = (state.float_figures, &state.arguments[..]) {
        let (counts, sums) = match argument.columns() {
            &[column] if argument.is_column() => chunk
                .column(column)
                .and_then(|column| groups.sum_column(column, selection))
                .map_err(columnar_error)?,
            _ => groups.sum_floats(as_float64_array(&evaluate(argument)?)?),
        };
        let nulls = empty_groups(&counts);
        let sums: ArrayRef = Arc::new(Float64Array::new(sums.into(), nulls.clone()));
        let counts = UInt64Array::new(counts.iter().map(|&count| count as u64).collect(), nulls);
        return Ok(if figures.len() == 1 { vec![sums] } else { vec![Arc::new(counts), sums] });
    }
    let arguments = state.arguments.iter().map(evaluate).collect::<Result<Vec<_>>>()?;
    let filter = state.filter.as_ref().map(evaluate).transpose()?;
    let mut accumulator = state.function.create_groups_accumulator()?;
    accumulator.update_batch(
        &arguments,
        of_rows,
        filter.as_ref().and_then(|filter| filter.as_boolean_opt()),
        groups.counts().len(),
    )?;
    accumulator.state(EmitTo::All)
}

fn empty_groups(counts: &[i64]) -> Option<NullBuffer> {
    counts.contains(&0).then(|| counts.iter().map(|&count| count > 0).collect())
}

fn array_of(figure: Figure, totals: &Totals, data_type: &DataType) -> Result<ArrayRef> {
    let (values, nulls) = match figure {
        Figure::Count => (&totals.counts, None),
        Figure::Divisor => (&totals.counts, empty_groups(&totals.counts)),
        Figure::Value => (&totals.values, empty_groups(&totals.counts)),
    };
    if *data_type == DataType::Float64 {
        return Ok(Arc::new(Float64Array::new(
            values.iter().map(|&value| value as f64).collect(),
            nulls,
        )));
    }
    ordinal::to_array(data_type, values, nulls).map_err(columnar_error)
}
