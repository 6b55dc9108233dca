//! Runs a plan, and stores its rows as a snapshot.

use std::sync::Arc;

use charcloth_cleaner::Reference;
use charcloth_storage_columnar::{ColumnEncoding, ColumnarFormat, Summary};
use charcloth_storage_core::{BlockManager, StorageLevel};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlanProperties;

use super::{Layout, RepeatableSource, Snapshot, Store, level_for};
use crate::error::{CacheError, columnar_error};
use crate::executors::Executors;
use crate::progress::RunningFills;
use crate::sort_by::SortBy;

#[derive(Clone)]
pub(crate) struct FillOptions {
    pub level: StorageLevel,
    /// Whether the plan has random values or times, which no later run gives again.
    pub is_volatile: bool,
    /// The rows of some of the plan's files. No other fill may be given the same one.
    pub earlier: Option<Arc<Snapshot>>,
    pub sort_by: SortBy,
    pub batch_size: usize,
    pub compressed: bool,
    pub encodings: Vec<Arc<dyn ColumnEncoding>>,
    pub entry: Reference,
    pub executors: Option<Arc<dyn Executors>>,
    pub running: Arc<RunningFills>,
}

impl Snapshot {
    /// Runs `plan` and stores its rows under the column names of `schema`.
    pub async fn fill(
        state: &SessionState,
        plan: &LogicalPlan,
        schema: SchemaRef,
        blocks: &Arc<BlockManager>,
        options: FillOptions,
    ) -> Result<Arc<Self>> {
        let state = repeatable(state);
        let mut plan = state.create_physical_plan(plan).await?;
        if let Some(executors) = &options.executors {
            plan = executors.undistributed(plan)?;
        }

        if plan.boundedness().is_unbounded() {
            return Err(CacheError::Unbounded.into());
        }

        let plan = options.sort_by.apply(plan);
        let can_be_repeated = options.executors.as_ref().is_none_or(|all| all.can_run(&plan));
        let source = RepeatableSource::of(&plan, &schema).filter(|_| can_be_repeated);
        let layout = Layout::of(plan.as_ref(), &schema, source.is_some());
        let source = match source {
            Some(source) if options.level.use_memory() && !layout.is_fixed => {
                Some(source.cut(largest_round(blocks))?)
            }
            source => source,
        };
        if let Some(earlier) = options.earlier
            && !earlier.may_fit_now()
            && let Some(source) = earlier.source_with_files_of(source.as_ref(), &layout)?
        {
            return earlier.extended(source, layout, &state).await;
        }
        let level = level_for(source.as_ref(), options.level);
        let format = ColumnarFormat::new(schema)
            .with_batch_size(options.batch_size)
            .with_compression(options.compressed);
        let format = format.with_encodings(options.encodings).map_err(columnar_error)?;
        let (format, is_recomputable) =
            (Arc::new(format), source.is_some() && !options.is_volatile);
        let store =
            Store::new(blocks, level, is_recomputable, format, options.entry, options.executors);

        let context = state.task_ctx();
        let plan = source.as_ref().map_or(Ok(plan), RepeatableSource::whole)?;
        let _running = options.running.begin(&plan);
        let all = (0..plan.output_partitioning().partition_count()).collect();
        let partitions = store.write_plan(plan, all, source.is_some(), context).await?;
        Ok(Self::new(store, partitions, layout, source))
    }

    /// Its own partitions, and then some for the files that only `later` reads.
    fn source_with_files_of(
        &self,
        later: Option<&RepeatableSource>,
        layout: &Layout,
    ) -> Result<Option<RepeatableSource>> {
        match (&self.source, later) {
            // A new file may belong anywhere in an order, or in a hashed partition.
            (Some(ours), Some(later)) if !self.layout.is_fixed && !layout.is_fixed => {
                later.extending(ours)
            }
            _ => Ok(None),
        }
    }

    /// Shares its blocks, and writes those of the partitions that `source` has beyond them.
    async fn extended(
        &self,
        source: RepeatableSource,
        layout: Layout,
        state: &SessionState,
    ) -> Result<Arc<Self>> {
        let added = self.write(&source, self.partitions.len()..source.partitions(), state).await?;
        let partitions = self.partitions.iter().cloned().chain(added).collect();
        Ok(Self::new(Arc::clone(&self.store), partitions, layout, Some(source)))
    }

    pub(super) async fn write(
        &self,
        source: &RepeatableSource,
        partitions: impl IntoIterator<Item = usize>,
        state: &SessionState,
    ) -> Result<Vec<Option<Summary>>> {
        let partitions: Vec<_> = partitions.into_iter().collect();
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let plan = source.checked(&partitions)?;
        self.store.write_plan(plan, partitions, true, repeatable(state).task_ctx()).await
    }
}

/// Turns off what deals rows out to whichever partition is ready, differently on each run.
fn repeatable(state: &SessionState) -> Box<SessionState> {
    let mut state = Box::new(state.clone());
    let config = state.config_mut().options_mut();
    config.execution.enable_file_stream_work_stealing = false;
    config.optimizer.enable_round_robin_repartition = false;
    state
}

/// The most bytes of files for the blocks that are written at once. A block is in memory whole or
/// not at all, so a table that does not fit can use the budget only if its blocks are small.
fn largest_round(blocks: &BlockManager) -> u64 {
    blocks.max_memory() / 8
}
