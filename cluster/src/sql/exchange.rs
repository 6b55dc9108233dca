//! The borders between what the driver runs and what each stage does.

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
    StatisticsArgs,
};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt, TryStreamExt};

use super::{Distribute, Plan, ipc, stages};
use crate::ClusterError;
use crate::output::Output;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exchange {
    /// From the executors to the driver.
    Gather,
    /// Between executors. Its input is the repartition that it stands for.
    Shuffle,
    /// All of the driver's rows to every task.
    Broadcast,
    /// Each of the driver's partitions to one task.
    Scatter,
}

type Gathered = Shared<BoxFuture<'static, Result<Arc<[Output]>, Arc<DataFusionError>>>>;

/// It changes no row, partition or order, so a plan means the same without it.
#[derive(Debug)]
pub(super) struct ExchangeExec {
    pub kind: Exchange,
    pub input: Plan,
    rule: Distribute,
    /// One job gives all the partitions of a gather.
    gathered: OnceLock<Gathered>,
    metrics: ExecutionPlanMetricsSet,
}

impl ExchangeExec {
    pub fn new(kind: Exchange, input: Plan, rule: Distribute) -> Self {
        Self { kind, input, rule, gathered: OnceLock::new(), metrics: Default::default() }
    }

    fn gather(&self, context: Arc<TaskContext>) -> Gathered {
        let (rule, input, metrics) = (self.rule.clone(), self.input.clone(), self.metrics.clone());
        let gathered = async move {
            let (outputs, counts) = stages::run(&rule, &input, &context).await?;
            for (name, count) in counts {
                MetricBuilder::new(&metrics).global_counter(name).add(count);
            }
            Ok(outputs.into())
        };
        gathered.map_err(Arc::new).boxed().shared()
    }
}

impl DisplayAs for ExchangeExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format == DisplayFormatType::TreeRender { Ok(()) } else { f.write_str(self.name()) }
    }
}

impl ExecutionPlan for ExchangeExec {
    fn name(&self) -> &str {
        match self.kind {
            Exchange::Gather => "GatherExec",
            Exchange::Shuffle => "ShuffleExec",
            Exchange::Broadcast => "BroadcastExec",
            Exchange::Scatter => "ScatterExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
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

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input =
            children.pop().ok_or_else(|| internal_datafusion_err!("an exchange has an input"))?;
        Ok(Arc::new(Self::new(self.kind, input, self.rule.clone())))
    }

    /// A recursive query gathers anew in each round.
    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Ok(Arc::new(Self::new(self.kind, self.input.clone(), self.rule.clone())))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(inputs
            .first()
            .cloned()
            .unwrap_or_else(|| Statistics::new_unknown(&self.schema()).into()))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        if self.kind != Exchange::Gather {
            return self.input.execute(partition, context);
        }
        let gathered = self.gathered.get_or_init(|| self.gather(context)).clone();
        let sections = async move {
            let outputs = gathered.await.map_err(DataFusionError::Shared)?;
            let missing = || internal_datafusion_err!("there is no partition {partition}");
            let sections = outputs.get(partition).ok_or_else(missing)?.read();
            Ok(sections.map_err(|error| ClusterError::from(error).into()))
        };
        Ok(make_cooperative(ipc::batches(self.schema(), sections.try_flatten_stream())))
    }
}
