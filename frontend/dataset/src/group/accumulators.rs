//! DataFusion's accumulators for one step of an aggregate, fed with groups that the caller finds.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{
    AggregateExec, AggregateInputMode, AggregateOutputMode, aggregate_expressions,
};

use super::steps::states_schema;

type Expr = Arc<dyn PhysicalExpr>;

pub(super) struct Accumulators {
    step: Arc<AggregateExec>,
    arguments: Vec<Vec<Expr>>,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
}

impl Accumulators {
    pub fn new(step: &Arc<AggregateExec>) -> Result<Self> {
        let functions = step.aggr_expr();
        let accumulators = functions.iter().map(|function| function.create_groups_accumulator());
        Ok(Self {
            step: Arc::clone(step),
            arguments: aggregate_expressions(functions, step.mode(), 1)?,
            accumulators: accumulators.collect::<Result<_>>()?,
        })
    }

    pub fn keys(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        evaluate(&self.step.group_expr().expr()[0].0, batch)
    }

    /// Adds each row to its group. There are `count` groups by now, and each has had a row.
    pub fn add(&mut self, batch: &RecordBatch, groups: &[usize], count: usize) -> Result<()> {
        let inputs = self.arguments.iter().zip(self.step.filter_expr());
        for (accumulator, (arguments, filter)) in self.accumulators.iter_mut().zip(inputs) {
            let values = arguments.iter().map(|argument| evaluate(argument, batch));
            let values = values.collect::<Result<Vec<_>>>()?;
            if self.step.mode().input_mode() == AggregateInputMode::Partial {
                accumulator.merge_batch(&values, groups, count)?;
                continue;
            }
            let filter = filter.as_ref().map(|filter| evaluate(filter, batch)).transpose()?;
            let filter = filter.as_deref().map(as_boolean_array).transpose()?;
            accumulator.update_batch(&values, groups, filter, count)?;
        }
        Ok(())
    }

    /// Takes some groups, which have these keys, as the step's output.
    pub fn output(&mut self, keys: ArrayRef, groups: EmitTo) -> Result<RecordBatch> {
        if self.step.mode().output_mode() == AggregateOutputMode::Partial {
            return self.states(keys, groups);
        }
        self.take(self.step.schema(), keys, |accumulator| Ok(vec![accumulator.evaluate(groups)?]))
    }

    /// Takes some groups as partial states, for a final step to merge.
    pub fn states(&mut self, keys: ArrayRef, groups: EmitTo) -> Result<RecordBatch> {
        self.take(states_schema(&self.step)?, keys, |accumulator| accumulator.state(groups))
    }

    pub fn memory_size(&self) -> usize {
        self.accumulators.iter().map(|accumulator| accumulator.size()).sum()
    }

    fn take(
        &mut self,
        schema: SchemaRef,
        keys: ArrayRef,
        figures: impl Fn(&mut dyn GroupsAccumulator) -> Result<Vec<ArrayRef>>,
    ) -> Result<RecordBatch> {
        if keys.is_empty() {
            return Ok(RecordBatch::new_empty(schema));
        }
        let mut columns = vec![keys];
        for accumulator in &mut self.accumulators {
            columns.extend(figures(accumulator.as_mut())?);
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }
}

fn evaluate(expr: &Expr, batch: &RecordBatch) -> Result<ArrayRef> {
    expr.evaluate(batch)?.into_array(batch.num_rows())
}
