//! A step of an aggregate, done by one of our methods, as a node of the physical plan.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::{
    Boundedness, EmissionType, replace_children_if_necessary,
};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PhysicalExpr, PlanProperties, StatisticsArgs,
};
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use super::runs::Borders;
use super::steps::Task;
use super::{Plan, runs, slots};
use crate::scan::is_in_short_runs;

#[derive(Debug)]
pub(super) struct GroupExec {
    /// What it computes, and of which input.
    step: Arc<AggregateExec>,
    method: Method,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

#[derive(Debug)]
enum Method {
    Slots,
    Runs(Arc<Borders>),
}

impl GroupExec {
    pub fn of_slots(step: AggregateExec) -> Self {
        let properties = Arc::clone(step.properties());
        Self::new(step, Method::Slots, properties)
    }

    /// `step` takes rows and gives results. The groups at the borders come out of order.
    pub fn of_runs(step: AggregateExec) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(step.schema()),
            Partitioning::UnknownPartitioning(step.input().output_partitioning().partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self::new(step, Method::Runs(Arc::default()), Arc::new(properties))
    }

    fn new(step: AggregateExec, method: Method, properties: Arc<PlanProperties>) -> Self {
        Self { step: Arc::new(step), method, properties, metrics: ExecutionPlanMetricsSet::new() }
    }
}

impl DisplayAs for GroupExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format != DisplayFormatType::TreeRender {
            f.write_str(self.name().trim_end_matches(self.step.name()))?;
        }
        self.step.fmt_as(format, f)
    }
}

impl ExecutionPlan for GroupExec {
    fn name(&self) -> &str {
        match self.method {
            Method::Slots => "SlotAggregateExec",
            Method::Runs(_) => "RunAggregateExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.step.children()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        match self.method {
            Method::Slots => self.step.input_distribution_requirements(),
            Method::Runs(_) => {
                InputDistributionRequirements::new(vec![Distribution::UnspecifiedDistribution])
            }
        }
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.step.apply_expressions(f)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let step = replace_children_if_necessary(Arc::clone(&self.step) as Plan, children)?;
        let Some(step) = step.downcast_ref::<AggregateExec>().cloned() else {
            return internal_err!("{} has lost its aggregate", self.name());
        };
        Ok(Arc::new(match self.method {
            Method::Slots => Self::of_slots(step),
            Method::Runs(_) => Self::of_runs(step),
        }))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        self.step.child_stats_requests(partition)
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let statistics = self.step.statistics_from_inputs(inputs, args)?;
        Ok(Arc::new(Arc::unwrap_or_clone(statistics).to_inexact()))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let input = self.step.input().execute(partition, Arc::clone(&context))?.boxed();
        let task = Task { step: Arc::clone(&self.step), context, metrics: self.metrics.clone() };
        let baseline = BaselineMetrics::new(&self.metrics, partition);
        let time = baseline.elapsed_compute().clone();
        let output = match &self.method {
            Method::Slots => slots::group(task, input, time).try_flatten_stream().boxed(),
            Method::Runs(borders) if is_in_short_runs(&self.step) => {
                runs::group(task, input, time, (Arc::clone(borders), partition))?
            }
            Method::Runs(_) => {
                return internal_err!("a rule has moved the rows of {}", self.name());
            }
        };
        let output = output.map_ok(move |batch| batch.record_output(&baseline));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), output)))
    }
}
