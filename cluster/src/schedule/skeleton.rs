//! A job as Ballista sees it: a plan that has only the shape of its stages.
//!
//! Ballista numbers a task's partitions from 0 and slices only DataFusion's own leaves, so any other
//! leaf would give all its rows in every task. A task here is instead told its place in the stage,
//! and runs that partition of a plan that Ballista has never seen.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use charcloth_storage_core::BlockManagerId;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::internal_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use datafusion_proto::physical_plan::{
    ComposedPhysicalExtensionCodec, PhysicalExtensionCodec, PhysicalProtoConverterExtension,
};
use parking_lot::Mutex;

use crate::job::Job;
use crate::protocol::{from_bytes, to_bytes};

type Plan = Arc<dyn ExecutionPlan>;

pub(super) fn of(job: &Job) -> Plan {
    let mut plans: Vec<Plan> = Vec::new();
    for (place, (stage, _)) in job.stages.iter().enumerate() {
        // Ballista ends a stage beneath each of these, and gives its reader every task's output.
        let read =
            |&input: &usize| Arc::new(CoalescePartitionsExec::new(plans[input].clone())) as _;
        let inputs = stage.inputs.iter().map(read).collect();
        let preferred = stage.tasks.iter().map(|task| task.preferred.clone()).collect();
        plans.push(Arc::new(StageExec::new((job.id, place), preferred, inputs)));
    }
    plans.swap_remove(plans.len() - 1)
}

pub(super) fn codec() -> Arc<dyn PhysicalExtensionCodec> {
    let ballistas = Arc::<BallistaPhysicalExtensionCodec>::default();
    Arc::new(ComposedPhysicalExtensionCodec::new(vec![Arc::new(StageCodec), ballistas]))
}

#[derive(Clone, Debug)]
pub(super) struct StageExec {
    /// The job, and the stage's place in it.
    pub name: (u32, usize),
    /// For each task.
    pub preferred: Arc<[Vec<BlockManagerId>]>,
    /// When the stage became ready, or last gave a task to a holder.
    pub waiting_since: Arc<Mutex<Option<Instant>>>,
    pub inputs: Vec<Plan>,
    properties: Arc<PlanProperties>,
}

impl StageExec {
    fn new(name: (u32, usize), preferred: Arc<[Vec<BlockManagerId>]>, inputs: Vec<Plan>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(Schema::empty())),
            Partitioning::UnknownPartitioning(preferred.len()),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Self {
            name,
            preferred,
            waiting_since: Arc::default(),
            inputs,
            properties: properties.into(),
        }
    }

    /// The one beneath the shuffle writer that Ballista puts on top of each stage.
    pub fn beneath(writer: &Plan) -> Option<&Self> {
        writer.children().first()?.downcast_ref()
    }
}

impl DisplayAs for StageExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {:?}", self.name(), self.name)
    }
}

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    /// Keeps each task's inputs whole, and the planner from changing them.
    fn required_input_distribution(&self) -> Vec<Distribution> {
        vec![Distribution::SinglePartition; self.inputs.len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { inputs, ..Self::clone(&self) }))
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a stage is run by its executors")
    }
}

#[derive(Debug)]
struct StageCodec;

impl PhysicalExtensionCodec for StageCodec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        Ok(Arc::new(StageExec::new(from_bytes(bytes)?, Arc::default(), inputs.to_vec())))
    }

    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(stage) = node.downcast_ref::<StageExec>() else {
            // Not an internal error, which would take a backtrace for each of Ballista's nodes.
            return Err(datafusion::error::DataFusionError::Plan(String::new()));
        };
        bytes.extend(to_bytes(&stage.name)?);
        Ok(())
    }
}
