//! A physical node that passes its input through unchanged.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
    StatisticsArgs,
};

use crate::write::Writes;

/// Shows an unfilled entry in `EXPLAIN`, resets entries when a write has run, or stops filters
/// from being pushed down.
#[derive(Debug)]
pub(crate) struct TapExec {
    input: Arc<dyn ExecutionPlan>,
    role: Role,
}

#[derive(Clone, Debug)]
enum Role {
    Unfilled { name: String },
    Reset(Arc<Writes>),
    Fence,
}

impl TapExec {
    pub fn unfilled(input: Arc<dyn ExecutionPlan>, name: &str) -> Arc<dyn ExecutionPlan> {
        let role = Role::Unfilled { name: name.to_owned() };
        Arc::new(Self { input, role })
    }

    pub fn fence(input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self { input, role: Role::Fence })
    }

    pub fn behind_fence(plan: &Arc<dyn ExecutionPlan>) -> Option<Arc<dyn ExecutionPlan>> {
        let tap = plan.downcast_ref::<Self>().filter(|tap| matches!(tap.role, Role::Fence))?;
        Some(Arc::clone(&tap.input))
    }

    pub fn resetting(input: Arc<dyn ExecutionPlan>, writes: Arc<Writes>) -> Arc<dyn ExecutionPlan> {
        let role = Role::Reset(writes);
        Arc::new(Self { input, role })
    }
}

impl DisplayAs for TapExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.role, format) {
            (Role::Unfilled { name }, DisplayFormatType::TreeRender) => write!(f, "name={name}"),
            (Role::Unfilled { name }, _) => write!(f, "{}: name={name}", self.name()),
            (_, DisplayFormatType::TreeRender) => Ok(()),
            _ => f.write_str(self.name()),
        }
    }
}

impl ExecutionPlan for TapExec {
    fn name(&self) -> &str {
        match self.role {
            Role::Unfilled { .. } => "UnfilledCacheExec",
            Role::Reset(_) => "ResetCachesExec",
            Role::Fence => "FenceExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Ok([input]) = <[_; 1]>::try_from(children) else {
            return internal_err!("{} has exactly one input", self.name());
        };
        let role = self.role.clone();
        Ok(Arc::new(Self { input, role }))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    /// Inexact, or an aggregate would be answered from them and this node would not be shown or run.
    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(Arc::new(match inputs.first() {
            Some(input) => Statistics::clone(input).to_inexact(),
            None => Statistics::new_unknown(&self.schema()),
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        match &self.role {
            Role::Unfilled { .. } | Role::Fence => self.input.execute(partition, context),
            Role::Reset(writes) => writes.watch(|| self.input.execute(partition, context)),
        }
    }
}
