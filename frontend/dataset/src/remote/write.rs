//! The top of a fill on a cluster.

use std::fmt;
use std::sync::Arc;

use charcloth_cluster::sql::{from_bytes, to_bytes};
use charcloth_storage_columnar::Summary;
use datafusion::arrow::array::{AsArray, BinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, collect_partitioned,
};

use super::Plan;
use crate::snapshot::Store;

/// Stores each partition of its input as a block, and gives one row that has its summary.
#[derive(Clone, Debug)]
pub(super) struct WriteBlocksExec {
    pub store: Arc<Store>,
    input: Plan,
    /// The store's partition for each of the input's.
    pub partitions: Vec<usize>,
    pub is_repeatable: bool,
    properties: Arc<PlanProperties>,
}

impl WriteBlocksExec {
    pub fn new(
        store: Arc<Store>,
        input: Plan,
        partitions: Vec<usize>,
        is_repeatable: bool,
    ) -> Self {
        let schema = Schema::new(vec![Field::new("summary", DataType::Binary, false)]);
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(schema)),
            Partitioning::UnknownPartitioning(partitions.len()),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Self { store, input, partitions, is_repeatable, properties: Arc::new(properties) }
    }
}

/// Runs a plan that ends in a [`WriteBlocksExec`].
pub(super) async fn summaries(
    plan: Plan,
    context: Arc<TaskContext>,
) -> Result<Vec<Option<Summary>>> {
    let batches = collect_partitioned(plan, context).await?;
    let columns =
        batches.iter().flatten().filter_map(|batch| batch.column(0).as_binary_opt::<i32>());
    columns.flatten().flatten().map(|bytes| Ok(from_bytes(bytes)?)).collect()
}

impl DisplayAs for WriteBlocksExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {:?}", self.name(), self.store)
    }
}

impl ExecutionPlan for WriteBlocksExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input =
            children.pop().ok_or_else(|| internal_datafusion_err!("a fill has an input"))?;
        Ok(Arc::new(Self { input, ..Self::clone(&self) }))
    }

    fn execute(
        &self,
        place: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let missing = || internal_datafusion_err!("the fill has no partition {place}");
        let partition = *self.partitions.get(place).ok_or_else(missing)?;
        let (summary, schema) =
            (self.store.write(partition, self.input.as_ref(), place, context)?, self.schema());
        let written = async move {
            let summary = to_bytes(&summary.await?)?;
            Ok(RecordBatch::try_new(schema, vec![Arc::new(BinaryArray::from_vec(vec![&summary]))])?)
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), futures::stream::once(written))))
    }
}
