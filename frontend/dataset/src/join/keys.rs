//! Collects the keys of a join's build side as its rows go by.

use std::fmt;
use std::sync::{Arc, OnceLock};

use charcloth_storage_columnar::{Ranges, Sieve, Test, ordinal};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_err};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PhysicalExpr,
    PlanProperties, StatisticsArgs,
};
use futures::{TryStreamExt, stream};
use parking_lot::Mutex;

use super::Plan;

/// So few keys are compared one by one, which is exact and skips more chunks than a sieve.
const FEW_KEYS: usize = 4;
/// With more keys, a sieve is too large to be quicker than the join.
const MOST_KEYS: usize = 1 << 21;

/// The keys of one column of a build side.
#[derive(Debug, Default)]
pub(crate) struct JoinKeys {
    /// The keys of each partition that has ended.
    partitions: Mutex<Vec<(usize, Vec<i64>)>>,
    tests: OnceLock<(Vec<Test>, MemoryReservation)>,
}

impl JoinKeys {
    /// What every key passes, once all are known.
    pub fn tests(&self) -> Option<&[Test]> {
        self.tests.get().map(|(tests, _)| &tests[..])
    }

    fn finish(&self, partition: usize, of: usize, keys: Vec<i64>, context: &TaskContext) {
        let mut partitions = self.partitions.lock();
        partitions.retain(|(other, _)| *other != partition);
        partitions.push((partition, keys));
        if partitions.len() < of {
            return;
        }
        let keys = std::mem::take(&mut *partitions)
            .into_iter()
            .map(|(_, keys)| keys)
            .collect::<Vec<_>>()
            .concat();
        let memory =
            MemoryConsumer::new("JoinKeys").with_can_spill(true).register(context.memory_pool());
        let tests = match (keys.iter().min(), keys.iter().max()) {
            (Some(&min), Some(&max)) if keys.len() > FEW_KEYS => {
                let bounds = Ranges::at_least(min.into())
                    .intersection(&Ranges::above(&max.into()).complement());
                let sieve = Arc::new(Sieve::new(&keys));
                let sieve =
                    memory.try_grow(sieve.memory_size()).is_ok().then_some(Test::Sifted(sieve));
                std::iter::once(Test::Ordinals(bounds)).chain(sieve).collect()
            }
            _ => vec![Test::Ordinals(Ranges::of(keys.into_iter().map(i128::from).collect()))],
        };
        self.tests.get_or_init(|| (tests, memory));
    }
}

/// Passes its input through unchanged.
#[derive(Debug)]
pub(super) struct JoinKeysExec {
    input: Plan,
    /// Each key column's place, and where its keys go.
    columns: Vec<(usize, Arc<JoinKeys>)>,
}

impl JoinKeysExec {
    pub fn new(input: Plan, columns: Vec<(usize, Arc<JoinKeys>)>) -> Self {
        Self { input, columns }
    }
}

impl DisplayAs for JoinKeysExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let schema = self.schema();
        let names: Vec<_> =
            self.columns.iter().map(|(place, _)| schema.field(*place).name().as_str()).collect();
        match format {
            DisplayFormatType::TreeRender => write!(f, "keys={}", names.join(", ")),
            _ => write!(f, "{}: keys=[{}]", self.name(), names.join(", ")),
        }
    }
}

impl ExecutionPlan for JoinKeysExec {
    fn name(&self) -> &str {
        Self::static_name()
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

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let Ok([input]) = <[_; 1]>::try_from(children) else {
            return internal_err!("{} has exactly one input", self.name());
        };
        Ok(Arc::new(Self { input, columns: self.columns.clone() }))
    }

    /// The scans forget their sieves too.
    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Ok(Arc::clone(&self.input))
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
            .unwrap_or_else(|| Arc::new(Statistics::new_unknown(&self.schema()))))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let partitions = self.input.output_partitioning().partition_count();
        let collector = Collector {
            batches: self.input.execute(partition, Arc::clone(&context))?,
            columns: self
                .columns
                .iter()
                .map(|(place, keys)| (*place, Arc::clone(keys), Vec::new()))
                .collect(),
            partition,
            partitions,
            context,
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            stream::try_unfold(collector, Collector::next),
        )))
    }
}

struct Collector {
    batches: SendableRecordBatchStream,
    /// A column is given up once its keys cannot be collected, and then no scan hears of them.
    columns: Vec<(usize, Arc<JoinKeys>, Vec<i64>)>,
    partition: usize,
    partitions: usize,
    context: Arc<TaskContext>,
}

impl Collector {
    async fn next(mut self) -> Result<Option<(datafusion::arrow::array::RecordBatch, Self)>> {
        let Some(batch) = self.batches.try_next().await? else {
            for (_, target, keys) in self.columns {
                target.finish(self.partition, self.partitions, keys, &self.context);
            }
            return Ok(None);
        };
        let most = MOST_KEYS / self.partitions;
        self.columns.retain_mut(|(place, _, keys)| {
            ordinal::append_valid(batch.column(*place), keys) && keys.len() <= most
        });
        Ok(Some((batch, self)))
    }
}
