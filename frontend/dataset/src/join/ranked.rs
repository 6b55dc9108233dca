//! Joins on the ranks of the build side's keys, where the keys have gaps.
//!
//! DataFusion looks keys up in an array if they are dense, and otherwise in a hash table, which is
//! several times as slow. Ranks are always dense, and are equal just when the keys are.

mod build;
mod rank;

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, PhysicalExpr, PlanProperties, StatisticsArgs,
};

use self::rank::Rank;
use super::Plan;
use crate::scan::{CacheScanExec, column};

pub(super) struct RankedJoinExec {
    /// The `HashJoinExec` as it was planned, which is all that the planner sees.
    planned: Plan,
    running: Plan,
}

impl RankedJoinExec {
    /// A build side that scans no more than `small` rows is not worth the trouble.
    pub fn suits(join: &HashJoinExec, small: usize) -> bool {
        build_key(join).is_some() && largest_local_scan(join.left()) > small as f64
    }

    pub fn over(planned: Plan) -> Result<Plan> {
        let join = planned.downcast_ref::<HashJoinExec>();
        let Some((join, key)) = join.and_then(|join| Some((join, build_key(join)?))) else {
            return internal_err!("a ranked join has lost its key");
        };
        let (build, ranks) = build::ranking(Arc::clone(join.left()), key)?;
        let rank = |key: &Arc<_>| Rank::of(Arc::clone(key), Arc::clone(&ranks));
        let running = (join.builder().reset_state())
            .with_on(join.on().iter().map(|(left, right)| (rank(left), rank(right))).collect())
            .with_new_children(vec![build, Arc::clone(join.right())])?
            .build_exec()?;
        Ok(Arc::new(Self { planned, running }))
    }
}

/// The place of the one key, if the build side is whole, and both sides have the key as a type that
/// 64 signed bits hold.
fn build_key(join: &HashJoinExec) -> Option<usize> {
    let is_whole = *join.partition_mode() == PartitionMode::CollectLeft
        && join.left().output_partitioning().partition_count() == 1;
    let ([(left, right)], true) = (join.on(), is_whole) else { return None };
    let (place, schema) = (column(left)?, join.left().schema());
    let data_type = schema.field(place).data_type();
    let fits = data_type.is_integer() && *data_type != DataType::UInt64
        || matches!(data_type, DataType::Date32 | DataType::Timestamp(..));
    (fits && data_type == join.right().schema().field(column(right)?).data_type()).then_some(place)
}

fn largest_local_scan(plan: &Plan) -> f64 {
    let scan = plan.downcast_ref::<CacheScanExec>().filter(|scan| scan.is_local());
    let rows = scan.and_then(CacheScanExec::size).map_or(0.0, |(rows, ..)| rows);
    plan.children().into_iter().map(largest_local_scan).fold(rows, f64::max)
}

/// Both joins have the same inputs, so showing both would double the text at each level.
impl fmt::Debug for RankedJoinExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("RankedJoinExec").field(&self.planned).finish()
    }
}

impl DisplayAs for RankedJoinExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format != DisplayFormatType::TreeRender {
            f.write_str("Ranked")?;
        }
        self.planned.fmt_as(format, f)
    }
}

impl ExecutionPlan for RankedJoinExec {
    fn name(&self) -> &str {
        "RankedHashJoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.planned.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.planned.children()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        self.planned.input_distribution_requirements()
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.planned.apply_expressions(f)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Self::over(replace_children_if_necessary(Arc::clone(&self.planned), children)?)
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        self.planned.child_stats_requests(partition)
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        self.planned.statistics_from_inputs(inputs, args)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.running.metrics()
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.running.execute(partition, context)
    }
}
