//! The scan as a node of DataFusion's physical plan.

use std::sync::Arc;

use charcloth_storage_columnar::Predicate;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{Statistics, internal_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{DynamicFilterTracking, EquivalenceProperties};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation,
};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, Partitioning, PlanProperties};

use super::aggregate::Aggregation;
use super::estimate;
use super::expression::{Expr, replace_columns};
use super::hints::Hints;
use super::metrics::Metrics;
use super::output::{Output, Rows};
use super::request::Request;
use super::splits::{self, Split};
use super::stream::Scan;
use crate::join::JoinKeys;
use crate::snapshot::Snapshot;

#[derive(Debug, Clone)]
pub(crate) struct CacheScanExec {
    pub(super) request: Arc<Request>,
    predicate: Predicate,
    pub(super) hints: Hints,
    pub(super) fetch: Option<usize>,
    pub(super) aggregation: Option<Arc<Aggregation>>,
    pub(super) splits: Arc<[Vec<Split>]>,
    pub(super) statistics: Arc<Statistics>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl CacheScanExec {
    pub(super) async fn plan(
        request: Request,
        fetch: Option<usize>,
        target_partitions: usize,
    ) -> Result<Self> {
        let (table, layout) = (request.snapshot.format().schema(), request.snapshot.layout());
        let predicate = request.predicate()?;

        let blocks = request.blocks();
        let is_whole = request.left_out.is_empty();
        let mut statistics = estimate::statistics(&request);
        if !is_whole || !request.filters.is_empty() {
            let rows: usize = blocks.iter().map(|(_, summary)| summary.rows()).sum();
            let passing = rows as f64 * estimate::selectivity(&request, &predicate).await;
            statistics = estimate::reduced(statistics, passing.ceil() as usize);
        }

        let schema = Arc::new(table.project(&request.projection)?);
        let as_stored = layout.is_fixed && is_whole && !blocks.is_empty();
        let known = layout.known(&request.filters, &request.projection, &schema, as_stored)?;
        let (splits, keys) = if as_stored {
            // Another side of a join is hashed into the session's number of partitions.
            let keys = layout
                .hash_keys(&request.projection, &schema)
                .filter(|_| blocks.len() == target_partitions);
            (splits::as_stored(&blocks), keys)
        } else {
            let holders = |partition| request.snapshot.store.holders(partition);
            (splits::by_holder(&blocks, target_partitions, holders), None)
        };
        let count = splits.len();
        let partitioning = keys.map_or(Partitioning::UnknownPartitioning(count), |keys| {
            Partitioning::Hash(keys, count)
        });
        Ok(Self {
            fetch,
            ..Self::new(request, predicate, splits, statistics, properties(known, partitioning))
        })
    }

    /// All the rows of a snapshot that lacks no block, partition by partition.
    pub fn whole(snapshot: &Arc<Snapshot>) -> Self {
        let schema = Arc::clone(snapshot.format().schema());
        let request = Request {
            name: String::new(),
            snapshot: Arc::clone(snapshot),
            left_out: Vec::new(),
            projection: (0..schema.fields().len()).collect(),
            filters: Vec::new(),
            pruning: true,
        };
        let (splits, statistics) =
            (splits::as_stored(&request.blocks()), estimate::statistics(&request));
        let partitioning = Partitioning::UnknownPartitioning(splits.len());
        let properties = properties(EquivalenceProperties::new(schema), partitioning);
        Self::new(request, Predicate::all([]), splits, statistics, properties)
    }

    pub(super) fn new(
        request: Request,
        predicate: Predicate,
        splits: Vec<Vec<Split>>,
        statistics: Statistics,
        properties: Arc<PlanProperties>,
    ) -> Self {
        Self {
            request: Arc::new(request),
            predicate,
            hints: Hints::default(),
            fetch: None,
            aggregation: None,
            splits: splits.into(),
            statistics: Arc::new(statistics),
            properties,
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    /// The nodes that hold every block of a partition of the scan.
    #[cfg(feature = "cluster")]
    pub fn holders(&self, partition: usize) -> Vec<charcloth_storage_core::BlockManagerId> {
        let splits = self.splits.get(partition).into_iter().flatten();
        let holders = splits.map(|split| self.request.snapshot.store.holders(split.partition));
        let shared =
            |all: Vec<_>, next: Vec<_>| all.into_iter().filter(|one| next.contains(one)).collect();
        holders.reduce(shared).unwrap_or_default()
    }

    /// Whether it reads blocks that a disk or an executor may lose, and that cannot be computed again
    /// as it runs.
    pub fn is_fragile(&self) -> bool {
        let snapshot = &self.request.snapshot;
        // Reading a sample for the planner may have found a file damaged, and removed it.
        let has_left_memory = || snapshot.usage().disk_bytes > 0 || !snapshot.missing().is_empty();
        snapshot.source().is_none() && (snapshot.store.is_remote() || has_left_memory())
    }

    /// Whether it runs in this process, and not on a cluster.
    pub fn is_local(&self) -> bool {
        !self.request.snapshot.store.is_remote()
    }

    /// Whether it gives all the rows that pass its filters, so that more can be asked of it.
    pub(super) fn gives_all_rows(&self) -> bool {
        self.fetch.is_none() && self.aggregation.is_none()
    }

    /// The same scan giving partial aggregates, of this schema, in place of rows.
    pub(super) fn aggregated(
        &self,
        aggregation: Aggregation,
        schema: SchemaRef,
        groups: usize,
    ) -> Self {
        let statistics = Statistics::new_unknown(&schema).with_num_rows(Precision::Inexact(groups));
        let partitioning = Partitioning::UnknownPartitioning(self.splits.len());
        Self {
            aggregation: Some(Arc::new(aggregation)),
            statistics: Arc::new(statistics),
            properties: properties(EquivalenceProperties::new(schema), partitioning),
            ..self.clone()
        }
    }

    /// The same scan, free to leave out the rows whose column at `place` is not among `keys`.
    pub fn sifted(&self, place: usize, keys: &Arc<JoinKeys>) -> Option<Self> {
        self.hinted(|hints| hints.keys.push((self.request.projection[place], Arc::clone(keys))))
    }

    /// The same scan with more hints, if it can take them.
    pub(super) fn hinted(&self, add: impl FnOnce(&mut Hints)) -> Option<Self> {
        let mut scan = (self.gives_all_rows() && self.request.pruning).then(|| self.clone())?;
        add(&mut scan.hints);
        Some(scan)
    }

    /// About how many rows it gives, how many the table has, and how many distinct values each column.
    pub fn size(&self) -> Option<(f64, f64, Vec<f64>)> {
        let (all, columns) =
            (self.request.snapshot.summary().rows(), &self.statistics.column_statistics);
        let rows = self.fetch.unwrap_or(all).min(*self.statistics.num_rows.get_value()?);
        let domains =
            columns.iter().map(|column| *column.distinct_count.get_value().unwrap_or(&all) as f64);
        Some((rows as f64, all as f64, domains.collect()))
    }

    /// An expression on the scan's output, as one on the stored columns.
    pub(super) fn on_table(&self, expr: &Expr) -> Result<Expr> {
        replace_columns(expr, |column| {
            Arc::new(Column::new(column.name(), self.request.projection[column.index()]))
        })
    }
}

/// Whether any scan in the plan runs in this process.
pub(crate) fn reads_local_cache(plan: &Arc<dyn ExecutionPlan>) -> bool {
    plan.downcast_ref().is_some_and(CacheScanExec::is_local)
        || plan.children().into_iter().any(reads_local_cache)
}

fn properties(known: EquivalenceProperties, partitioning: Partitioning) -> Arc<PlanProperties> {
    let properties =
        PlanProperties::new(known, partitioning, EmissionType::Incremental, Boundedness::Bounded);
    Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative))
}

impl ExecutionPlan for CacheScanExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Expr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.request.filters.iter().chain(&self.hints.filters).apply_until_stop(f)
    }

    /// A recursive query runs the scan again under operators that start afresh, and the dynamic
    /// filters of the last run would drop rows that this one needs.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { hints: Hints::default(), ..Self::clone(&self) }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let splits = self
            .splits
            .get(partition)
            .ok_or_else(|| internal_datafusion_err!("the scan has no partition {partition}"))?;
        let output: Box<dyn Output> = match &self.aggregation {
            Some(aggregation) => aggregation.start(self.schema(), &context),
            None => Box::new(Rows::new(self.request.projection.clone(), self.schema(), self.fetch)),
        };
        let filters = (self.predicate.clone(), self.hints.follow());
        let scan = Scan::new(
            Arc::clone(&self.request),
            splits,
            filters,
            output,
            context,
            Metrics::new(&self.metrics, partition),
        );
        let batches = futures::stream::try_unfold(Box::new(scan), async |mut scan| {
            Ok(scan.next().await?.map(|batch| (batch, scan)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let parts = if args.partition().is_some() { self.splits.len() } else { 1 };
        if parts == 1 && self.fetch.is_none() && self.hints.is_empty() {
            return Ok(Arc::clone(&self.statistics));
        }
        let rows = self.statistics.num_rows.get_value().map_or(0, |rows| rows.div_ceil(parts));
        Ok(Arc::new(estimate::reduced(
            Statistics::clone(&self.statistics),
            rows.min(self.fetch.unwrap_or(rows)),
        )))
    }

    fn fetch(&self) -> Option<usize> {
        self.fetch
    }

    fn with_fetch(&self, fetch: Option<usize>) -> Option<Arc<dyn ExecutionPlan>> {
        self.aggregation.is_none().then(|| Arc::new(Self { fetch, ..self.clone() }) as _)
    }

    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let filters = offered.parent_filters.iter().map(|offer| &offer.filter);
        let dynamic = filters
            .filter(|filter| DynamicFilterTracking::classify(filter).contains_dynamic_filter());
        // Under a limit, dropping rows would let others in.
        let dynamic = dynamic.filter(|_| self.request.pruning && self.gives_all_rows());
        let mut hints = dynamic.map(|filter| self.on_table(filter)).collect::<Result<Vec<_>>>()?;
        hints.retain(|hint| self.hints.wants(hint, self.request.snapshot.format().schema()));
        let declined = FilterPushdownPropagation::all_unsupported(offered);
        if hints.is_empty() {
            return Ok(declined);
        }
        let mut scan = self.clone();
        scan.hints.filters.extend(hints);
        Ok(declined.with_updated_node(Arc::new(scan)))
    }
}
