//! The leaf through which a task reads what was computed elsewhere.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{BlockManager, StorageError};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{LexOrdering, PhysicalExpr};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion::physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::{Plan, ipc};
use crate::output;
use crate::protocol::{Failure, Location};

/// How many blocks are asked for at once, so that their round trips do not add up.
const OPEN_AHEAD: usize = 4;

/// Where an input's rows are.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Origin {
    /// A section of each output of the task's input at this place.
    Shuffle { input: usize, keeps_order: bool },
    /// These sections, for every task.
    Broadcast(Vec<Bytes>),
    /// One of the driver's blocks for each partition.
    Scatter(Vec<Location>),
}

/// What a task's inputs are read with. It is an extension of the task's configuration.
pub(super) struct Inputs {
    pub blocks: Arc<BlockManager>,
    pub origins: Vec<Origin>,
    pub shuffles: Vec<Vec<Location>>,
}

#[derive(Debug)]
pub(super) struct InputExec {
    /// Its place among the stage's origins.
    pub place: usize,
    pub properties: Arc<PlanProperties>,
}

impl InputExec {
    /// Stands in for `plan`.
    pub fn like(plan: &Plan, place: usize) -> Plan {
        Arc::new(Self { place, properties: plan.properties().clone() })
    }

    /// A section of each block in turn, so that a task gives the same rows each time. `input` is
    /// the stage that can write them again.
    fn read(
        &self,
        inputs: &Inputs,
        input: Option<usize>,
        blocks: Vec<Location>,
        section: usize,
    ) -> SendableRecordBatchStream {
        let manager = inputs.blocks.clone();
        let open = move |from: Location| {
            let (manager, node) = (manager.clone(), from.node.clone());
            let lost = move |error: StorageError| {
                let failure = match input {
                    Some(input) => {
                        Failure::Fetch { input, node: node.clone(), cause: error.to_string() }
                    }
                    None => error.into(),
                };
                DataFusionError::External(Box::new(failure))
            };
            async move {
                let sections = output::read(&manager, from, section).await.map_err(&lost)?;
                Ok::<_, DataFusionError>(sections.map_err(lost))
            }
        };
        ipc::batches(
            self.schema(),
            stream::iter(blocks).map(open).buffered(OPEN_AHEAD).try_flatten(),
        )
    }
}

impl DisplayAs for InputExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for InputExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let missing = || internal_datafusion_err!("the task has no input {}", self.place);
        let inputs = context.session_config().get_extension::<Inputs>().ok_or_else(missing)?;
        let batches = match inputs.origins.get(self.place).ok_or_else(missing)? {
            Origin::Broadcast(sections) => {
                ipc::batches(self.schema(), stream::iter(sections.clone()).map(Ok))
            }
            Origin::Scatter(blocks) => {
                let block = blocks.get(partition).ok_or_else(missing)?;
                self.read(&inputs, None, vec![block.clone()], 0)
            }
            &Origin::Shuffle { input, keeps_order } => {
                let blocks = inputs.shuffles.get(input).ok_or_else(missing)?;
                let read = |blocks: &[Location]| {
                    self.read(&inputs, Some(input), blocks.to_vec(), partition)
                };
                match self.properties.output_ordering().filter(|_| keeps_order) {
                    Some(order) => {
                        merge(blocks.chunks(1).map(read).collect(), order, self.schema(), &context)?
                    }
                    None => read(blocks),
                }
            }
        };
        Ok(make_cooperative(batches))
    }
}

fn merge(
    runs: Vec<SendableRecordBatchStream>,
    order: &LexOrdering,
    schema: SchemaRef,
    context: &TaskContext,
) -> Result<SendableRecordBatchStream> {
    StreamingMergeBuilder::new()
        .with_streams(runs)
        .with_schema(schema)
        .with_expressions(order)
        .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
        .with_batch_size(context.session_config().batch_size())
        .with_reservation(MemoryConsumer::new("ShuffleExec").register(context.memory_pool()))
        .build()
}
