//! Runs one partition of a stage, on an executor.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use charcloth_storage_core::BlockManager;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::{MetricValue, Time};
use datafusion::physical_plan::repartition::{BatchPartitioner, RepartitionExec};
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use datafusion::prelude::SessionConfig;
use serde::{Deserialize, Serialize};

use super::codec::Codec;
use super::input::{Inputs, Origin};
use super::write::{write_rows, write_shuffle};
use super::{Operators, Plan, Remedy, Role};
use crate::output::OutputWriter;
use crate::protocol::{Assignment, Counts, Failure, from_bytes};

/// What all the tasks of a stage are told.
#[derive(Serialize, Deserialize)]
pub(super) struct Program {
    pub options: Vec<(String, String)>,
    pub operators: Bytes,
    pub origins: Vec<Origin>,
}

/// DataFusion's settings that are not at their defaults.
pub(super) fn changed_options(options: &ConfigOptions) -> Vec<(String, String)> {
    fn entries(options: &ConfigOptions) -> impl Iterator<Item = (String, String)> {
        let entries =
            options.entries().into_iter().filter(|one| one.key.starts_with("datafusion."));
        entries.filter_map(|one| Some((one.key, one.value?)))
    }
    static DEFAULTS: LazyLock<HashSet<(String, String)>> =
        LazyLock::new(|| entries(&ConfigOptions::new()).collect());
    entries(options).filter(|entry| !DEFAULTS.contains(entry)).collect()
}

/// What a stage's tasks execute, and how they deal its rows out if it ends in a shuffle.
pub(super) fn split(stage: &Plan) -> (Plan, Option<Partitioning>) {
    match stage.downcast_ref::<RepartitionExec>() {
        Some(shuffle) => (shuffle.input().clone(), Some(shuffle.partitioning().clone())),
        None => (stage.clone(), None),
    }
}

/// What an executor runs queries with.
pub struct Engine {
    pub(crate) blocks: Arc<BlockManager>,
    pub(crate) context: Arc<TaskContext>,
    operators: Arc<dyn Operators>,
}

impl Engine {
    /// `context` gives its functions, stores and memory pool. The settings are the driver's.
    pub fn new(
        blocks: Arc<BlockManager>,
        context: Arc<TaskContext>,
        operators: Arc<dyn Operators>,
    ) -> Self {
        Self { blocks, context, operators }
    }

    pub(crate) async fn run(
        &self,
        description: Bytes,
        task: &Assignment,
        output: &mut OutputWriter,
    ) -> Result<Counts, Failure> {
        self.execute(description, task, output).await.map_err(|error| self.failure(&error))
    }

    async fn execute(
        &self,
        description: Bytes,
        task: &Assignment,
        output: &mut OutputWriter,
    ) -> Result<Counts> {
        let Program { options, operators, origins } = from_bytes(&description)?;
        let inputs = Inputs { blocks: self.blocks.clone(), origins, shuffles: task.inputs.clone() };
        let context = self.task_context(&options, inputs)?;
        let (plan, partitioning) = split(&Codec::new(&*self.operators, &context).read(&operators)?);
        let batches = plan.execute(task.partition, context.clone())?;
        match partitioning {
            Some(partitioning) => {
                let (readers, tasks) =
                    (partitioning.partition_count(), plan.output_partitioning().partition_count());
                let dealer =
                    BatchPartitioner::try_new(partitioning, Time::new(), task.partition, tasks)?;
                let rows = context.session_config().batch_size();
                write_shuffle(batches, dealer, readers, rows, output).await?;
            }
            None => write_rows(batches, output).await?,
        }
        self.counts(&plan)
    }

    fn task_context(
        &self,
        options: &[(String, String)],
        inputs: Inputs,
    ) -> Result<Arc<TaskContext>> {
        let mut config = SessionConfig::new().with_extension(Arc::new(inputs));
        options.iter().try_for_each(|(key, value)| config.options_mut().set(key, value))?;
        // A task would steal the files of the partitions that run elsewhere.
        config.options_mut().execution.enable_file_stream_work_stealing = false;
        let base = &self.context;
        Ok(Arc::new(TaskContext::new(
            None,
            base.session_id(),
            config,
            base.scalar_functions().clone(),
            base.higher_order_functions().clone(),
            base.aggregate_functions().clone(),
            base.window_functions().clone(),
            base.runtime_env(),
        )))
    }

    fn counts(&self, plan: &Plan) -> Result<Counts> {
        let mut counts = Counts::new();
        plan.apply(|node| {
            let is_source = self.operators.role(node.as_ref()) == Some(Role::Source);
            for metric in node.metrics().filter(|_| is_source).unwrap_or_default().iter() {
                if let MetricValue::Count { name, count } = metric.value() {
                    *counts.entry(name.to_string()).or_default() += count.value();
                }
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(counts)
    }

    fn failure(&self, error: &DataFusionError) -> Failure {
        if let DataFusionError::External(cause) = error.find_root()
            && let Some(failure) = cause.downcast_ref::<Failure>()
        {
            return failure.clone();
        }
        // The driver says again that the error is external.
        let text = error.strip_backtrace();
        let text = text.strip_prefix("External error: ").unwrap_or(&text).to_owned();
        match self.operators.remedy(error) {
            Some(Remedy::Retry) => Failure::Transient(text),
            Some(Remedy::Replan) => Failure::InputLost(text),
            None => Failure::Fatal(text),
        }
    }
}
