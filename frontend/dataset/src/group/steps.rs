//! DataFusion's own steps of an aggregate, for the rows that a quicker method leaves.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{
    AggregateExec, AggregateInputMode, AggregateMode, AggregateOutputMode,
};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricValue};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;

use super::Plan;

pub(super) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// One partition's run of a step.
pub(super) struct Task {
    pub step: Arc<AggregateExec>,
    pub context: Arc<TaskContext>,
    pub metrics: ExecutionPlanMetricsSet,
}

impl Task {
    /// The step's output, by DataFusion's operators, which can spill. `states` are the groups so far,
    /// and `rest` is the input that is not in them.
    pub fn hand_over(&self, states: Batches, rest: Batches) -> Result<Batches> {
        let (mode, input) = (self.step.mode(), self.step.input().schema());
        let rest = match mode.input_mode() {
            AggregateInputMode::Raw => self.run(AggregateMode::Partial, input, rest)?,
            AggregateInputMode::Partial => rest,
        };
        let states = states.chain(rest).boxed();
        match mode.output_mode() {
            AggregateOutputMode::Partial => Ok(states),
            AggregateOutputMode::Final => self.finish(states),
        }
    }

    /// The results of the groups that these partial states belong to.
    pub fn finish(&self, states: Batches) -> Result<Batches> {
        self.run(AggregateMode::Final, states_schema(&self.step)?, states)
    }

    fn run(&self, mode: AggregateMode, schema: SchemaRef, input: Batches) -> Result<Batches> {
        let input = Arc::new(Once { schema: Arc::clone(&schema), batches: Some(input).into() });
        let input = StreamingTableExec::try_new(schema, vec![input], None, [], false, None)?;
        let step = in_mode(&self.step, mode, Arc::new(input))?;
        let output = step.execute(0, Arc::clone(&self.context))?;
        for metric in step.metrics().unwrap_or_default().iter() {
            use MetricValue::{SpillCount, SpilledBytes, SpilledRows};
            if matches!(metric.value(), SpillCount(_) | SpilledBytes(_) | SpilledRows(_)) {
                self.metrics.register(Arc::clone(metric));
            }
        }
        Ok(output.boxed())
    }
}

/// Another step of the same aggregate.
pub(super) fn in_mode(
    step: &AggregateExec,
    mode: AggregateMode,
    input: Plan,
) -> Result<AggregateExec> {
    let (keys, filters) = match mode.input_mode() {
        AggregateInputMode::Raw => (step.group_expr().clone(), step.filter_expr().to_vec()),
        AggregateInputMode::Partial => {
            (step.group_expr().as_final(), vec![None; step.aggr_expr().len()])
        }
    };
    let functions = step.aggr_expr().to_vec();
    AggregateExec::try_new(mode, keys, functions, filters, input, step.input_schema())
}

/// The key, and then each function's partial state.
pub(super) fn states_schema(step: &AggregateExec) -> Result<SchemaRef> {
    let schema = step.schema();
    match (step.mode().input_mode(), step.mode().output_mode()) {
        (_, AggregateOutputMode::Partial) => Ok(schema),
        (AggregateInputMode::Partial, _) => Ok(step.input().schema()),
        _ => {
            let mut fields = schema.fields()[..1].to_vec();
            for function in step.aggr_expr() {
                fields.extend(function.state_fields()?);
            }
            Ok(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
        }
    }
}

/// A stream as a plan's source, which is run once.
struct Once {
    schema: SchemaRef,
    batches: Mutex<Option<Batches>>,
}

impl fmt::Debug for Once {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Once").finish_non_exhaustive()
    }
}

impl PartitionStream for Once {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::iter(self.batches.lock().take()).flatten();
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}
