//! A physical node that passes its input on, and does one small thing beside.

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

use crate::guard::without_constants;
use crate::join::{KeyColumn, collect_keys, sift_rows};
use crate::record::Running;
use crate::replan::Replan;
use crate::snapshot::check_files;
use crate::write::Writes;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct TapExec {
    pub input: Plan,
    pub role: Role,
    properties: Arc<PlanProperties>,
}

#[derive(Clone, Debug)]
pub(crate) enum Role {
    /// Shows an unfilled entry in `EXPLAIN`.
    Unfilled { name: String },
    /// Resets entries when a write has run.
    Reset(Arc<Writes>),
    /// Stands in an optimizer rule's way.
    Fence,
    /// Hides from the planner that any column is constant.
    HideConstants,
    /// Collects the keys of a join's build side.
    CollectKeys(Vec<KeyColumn>),
    /// Drops the rows that are not among a join's keys.
    Sift(KeyColumn),
    /// Fails if the files beneath it are not those that were listed.
    CheckFiles,
    /// Plans a query anew if a disk or an executor loses cached rows.
    Replan(Arc<Replan>),
    /// Tells the journal when a query has ended.
    Record(Arc<Running>),
}

impl Role {
    pub fn over(self, input: Plan) -> Plan {
        let properties = match self {
            Self::HideConstants => Arc::new(without_constants(input.properties())),
            _ => Arc::clone(input.properties()),
        };
        Arc::new(TapExec { input, role: self, properties })
    }
}

impl TapExec {
    pub fn is_for_join(&self) -> bool {
        matches!(self.role, Role::CollectKeys(_) | Role::Sift(_))
    }
}

impl DisplayAs for TapExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let keys = |columns: &[KeyColumn]| {
            let schema = self.schema();
            let names: Vec<_> =
                columns.iter().map(|(place, _)| schema.field(*place).name().as_str()).collect();
            format!("keys=[{}]", names.join(", "))
        };
        let detail = match &self.role {
            Role::Unfilled { name } => format!("name={name}"),
            Role::CollectKeys(columns) => keys(columns),
            Role::Sift(column) => keys(std::slice::from_ref(column)),
            Role::Reset(_)
            | Role::Fence
            | Role::HideConstants
            | Role::CheckFiles
            | Role::Record(_)
            | Role::Replan(_) => String::new(),
        };
        match format {
            DisplayFormatType::TreeRender => f.write_str(&detail),
            _ if detail.is_empty() => f.write_str(self.name()),
            _ => write!(f, "{}: {detail}", self.name()),
        }
    }
}

impl ExecutionPlan for TapExec {
    fn name(&self) -> &str {
        match self.role {
            Role::Unfilled { .. } => "UnfilledCacheExec",
            Role::Reset(_) => "ResetCachesExec",
            Role::Fence => "FenceExec",
            Role::HideConstants => "HideConstantsExec",
            Role::CollectKeys(_) => "JoinKeysExec",
            Role::Sift(_) => "SiftExec",
            Role::CheckFiles => "CheckFilesExec",
            Role::Replan(_) => "ReplanExec",
            Role::Record(_) => "RecordJobExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    /// These deny it, or sorts would be moved beneath them.
    fn maintains_input_order(&self) -> Vec<bool> {
        vec![!matches!(self.role, Role::Fence | Role::HideConstants)]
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

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let Ok([input]) = <[_; 1]>::try_from(children) else {
            return internal_err!("{} has exactly one input", self.name());
        };
        Ok(self.role.clone().over(input))
    }

    /// The scans forget their joins' keys too.
    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Ok(if self.is_for_join() { Arc::clone(&self.input) } else { self })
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
        let batches = || self.input.execute(partition, Arc::clone(&context));
        match &self.role {
            Role::Unfilled { .. } | Role::Fence | Role::HideConstants => batches(),
            Role::Reset(writes) => writes.watch(batches),
            Role::CollectKeys(columns) => {
                let partitions = self.properties().partitioning.partition_count();
                Ok(collect_keys(batches()?, columns, (partition, partitions), &context))
            }
            Role::Sift(column) => Ok(sift_rows(batches()?, column.clone())),
            Role::CheckFiles => check_files(&self.input, partition, &context),
            Role::Replan(replan) => Ok(replan.watch(batches()?, context.clone())),
            Role::Record(query) => query.watch(batches()),
        }
    }
}
