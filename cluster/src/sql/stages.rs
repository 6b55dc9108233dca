//! Makes a job of the operators beneath a gather, and runs it.

use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{BlockId, BlockManagerId};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning, execute_stream};
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, TryStreamExt};

use super::engine::{Program, changed_options, split};
use super::exchange::{Exchange, ExchangeExec};
use super::input::{InputExec, Origin};
use super::write::write_rows;
use super::{Distribute, Plan, Role, ipc};
use crate::job::Stage;
use crate::output::{Output, OwnedBlock};
use crate::protocol::{Counts, Kind, to_bytes};
use crate::{Cluster, ClusterError, Task};

/// The rows of each partition of `plan`.
pub(super) async fn run(
    rule: &Distribute,
    plan: &Plan,
    context: &Arc<TaskContext>,
) -> Result<(Vec<Output>, Counts)> {
    let cluster =
        rule.0.cluster.upgrade().ok_or(ClusterError::scheduler("the driver has stopped"))?;
    let role = rule.0.operators.role(plan.as_ref());
    let memory = MemoryConsumer::new("BroadcastExec").register(context.memory_pool());
    let (stages, scattered) = Default::default();
    let mut job = Builder { rule, cluster: &cluster, context, stages, scattered, memory };
    // No other task reads a result, so it need not come out the same twice.
    job.add(plan, role != Some(Role::Sink { is_repeatable: false })).await?;
    let owners = Arc::new((plan.clone(), job.scattered, job.memory));
    // What a sink has written is its caller's to discard.
    let is_sink = matches!(role, Some(Role::Sink { .. }));
    let mut attempts_left = if is_sink { 1 } else { cluster.settings().max_stage_attempts };
    loop {
        attempts_left -= 1;
        match cluster.run(Kind::Sql, job.stages.clone(), owners.clone()).await {
            Err(ClusterError::Interrupted) if attempts_left > 0 => {}
            outcome => return Ok(outcome?),
        }
    }
}

struct Builder<'a> {
    rule: &'a Distribute,
    cluster: &'a Cluster,
    context: &'a Arc<TaskContext>,
    stages: Vec<Stage>,
    scattered: Vec<OwnedBlock>,
    /// For the broadcast rows.
    memory: MemoryReservation,
}

impl Builder<'_> {
    /// Adds the stage whose top is `plan`, after those that it reads. If that is a repartition, its
    /// tasks are the partitions of its input.
    fn add<'a>(&'a mut self, plan: &'a Plan, is_repeatable: bool) -> BoxFuture<'a, Result<usize>> {
        async move {
            let mut exchanges = Vec::new();
            let operators = plan.clone().transform_down(|node| {
                let Some(exchange) = node.downcast_ref::<ExchangeExec>() else {
                    return Ok(Transformed::no(node));
                };
                exchanges.push((exchange.kind, exchange.input.clone()));
                Ok(Transformed::yes(InputExec::like(&node, exchanges.len() - 1)))
            });
            let operators = operators?.data;

            let shared = exchanges.iter().filter(|(kind, _)| *kind == Exchange::Broadcast);
            let shared = try_join_all(shared.map(|(_, input)| self.collect(input))).await?;
            let (mut shared, mut origins, mut inputs) =
                (shared.into_iter(), Vec::new(), Vec::new());
            for (kind, input) in &exchanges {
                origins.push(match kind {
                    Exchange::Broadcast => Origin::Broadcast(shared.next().unwrap_or_default()),
                    Exchange::Shuffle => {
                        inputs.push(self.add(input, gives_same_rows(input)).await?);
                        let keeps_order =
                            input.downcast_ref().is_some_and(RepartitionExec::preserve_order);
                        Origin::Shuffle { input: inputs.len() - 1, keeps_order }
                    }
                    Exchange::Scatter | Exchange::Gather => self.scatter(input).await?,
                });
            }

            let program = Program {
                options: changed_options(self.context.session_config().options()),
                operators: self.rule.codec().write(&operators)?.into(),
                origins,
            };
            let (top, _) = split(&operators);
            let task = |partition| Task { partition, preferred: self.holders(&top, partition) };
            let tasks = (0..top.output_partitioning().partition_count()).map(task).collect();
            self.stages.push(Stage {
                description: to_bytes(&program)?,
                tasks,
                inputs,
                is_repeatable,
            });
            Ok(self.stages.len() - 1)
        }
        .boxed()
    }

    /// Runs `plan` here.
    async fn collect(&self, plan: &Plan) -> Result<Vec<Bytes>> {
        let mut batches = execute_stream(plan.clone(), self.context.clone())?;
        let mut sections = Vec::new();
        while let Some(batch) = batches.try_next().await? {
            let mut section = ipc::Section::default();
            section.push(&batch)?;
            self.memory.try_grow(section.len())?;
            sections.push(section.take()?);
        }
        Ok(sections)
    }

    /// Runs `plan` here, into a block for each partition.
    async fn scatter(&mut self, plan: &Plan) -> Result<Origin> {
        let mut writes = Vec::new();
        for partition in 0..plan.output_partitioning().partition_count() {
            let id = BlockId::TaskResult { task: self.cluster.scheduler.new_number() };
            let block = OwnedBlock::new(self.cluster.blocks(), id);
            let batches = plan.execute(partition, self.context.clone())?;
            let write = SpawnedTask::spawn(async move {
                let mut output = block.writer();
                write_rows(batches, &mut output).await?;
                output.finish().await.map_err(ClusterError::from)?;
                Ok::<_, DataFusionError>(block)
            });
            writes.push(async {
                write.await.map_err(|error| DataFusionError::ExecutionJoin(error.into()))?
            });
        }
        let blocks = try_join_all(writes).await?;
        let locations = blocks.iter().map(OwnedBlock::location).collect();
        self.scattered.extend(blocks);
        Ok(Origin::Scatter(locations))
    }

    /// The nodes that hold the source behind a partition.
    fn holders(&self, plan: &Plan, mut partition: usize) -> Vec<BlockManagerId> {
        let operators = &self.rule.0.operators;
        if operators.role(plan.as_ref()) == Some(Role::Source) {
            return operators.holders(plan.as_ref(), partition);
        }
        for input in plan.children() {
            let count = input.output_partitioning().partition_count();
            if plan.is::<UnionExec>() && partition >= count {
                partition -= count;
                continue;
            }
            let holders = self.holders(input, partition);
            if plan.is::<UnionExec>() || !holders.is_empty() {
                return holders;
            }
        }
        Vec::new()
    }
}

/// Whether each task of a shuffle, run again, would send the same rows to the same readers.
fn gives_same_rows(shuffle: &Plan) -> bool {
    let may_differ = |node: &Plan| {
        let volatile = node.apply_expressions(&mut |expr| {
            Ok(if is_volatile(expr) {
                TreeNodeRecursion::Stop
            } else {
                TreeNodeRecursion::Continue
            })
        });
        Ok(volatile? == TreeNodeRecursion::Stop
            || node.fetch().is_some()
            || node.is::<WindowAggExec>()
            || node.is::<BoundedWindowAggExec>()
            || node.downcast_ref().is_some_and(depends_on_order))
    };
    matches!(shuffle.output_partitioning(), Partitioning::Hash(..))
        && shuffle.exists(may_differ).is_ok_and(|found| !found)
}

/// Whether a finished value, which may become a key, can change with the order that spills give.
fn depends_on_order(aggregate: &AggregateExec) -> bool {
    *aggregate.mode() != AggregateMode::Partial
        && aggregate.aggr_expr().iter().any(|function| match function.fun().name() {
            "count" | "min" | "max" => false,
            "sum" | "avg" => function.field().data_type().is_floating(),
            _ => true,
        })
}
