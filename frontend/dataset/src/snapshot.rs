//! One generation of a cached plan's rows, as a block for each partition.

#[cfg(feature = "cluster")]
mod description;
mod gaps;
mod layout;
mod sample;
mod source;
mod store;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use charcloth_cleaner::Reference;
use charcloth_storage_columnar::{ColumnEncoding, ColumnarFormat, Summary};
use charcloth_storage_core::{BlockManager, BlockReader, StorageLevel};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlanProperties;

#[cfg(feature = "cluster")]
pub(crate) use self::description::{Attached, SnapshotDescription, StoreDescription};
pub(crate) use self::layout::Layout;
pub(crate) use self::source::{RepeatableSource, check_files};
pub(crate) use self::store::Store;
use crate::error::{CacheError, columnar_error, storage_error};
use crate::executors::Executors;
use crate::scan::CacheScanExec;

#[derive(Clone)]
pub(crate) struct FillOptions {
    pub level: StorageLevel,
    /// The rows of some of the plan's files. No other fill may be given the same one.
    pub earlier: Option<Arc<Snapshot>>,
    pub batch_size: usize,
    pub compressed: bool,
    pub encodings: Vec<Arc<dyn ColumnEncoding>>,
    pub entry: Reference,
    pub executors: Option<Arc<dyn Executors>>,
}

/// What a snapshot holds now.
#[derive(Default)]
pub(crate) struct Usage {
    pub cached_partitions: u64,
    pub partitions: u64,
    pub rows: u64,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

/// Its blocks go when it is dropped. They all come from one run of the plan, unless the plan gives
/// the same rows in the same partitions every time.
#[derive(Debug)]
pub(crate) struct Snapshot {
    pub store: Arc<Store>,
    /// `None` for a partition that did not fit, and is read from the source.
    partitions: Vec<Option<Summary>>,
    /// Of the partitions that fit.
    summary: Summary,
    layout: Layout,
    source: Option<RepeatableSource>,
    /// How many queries have found a block evicted.
    misses: AtomicU64,
    /// The memory that running queries left to blocks as it was filled.
    room: u64,
    /// What executors are told of it, once one has been.
    details: OnceLock<bytes::Bytes>,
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

        let can_be_repeated = options.executors.as_ref().is_none_or(|all| all.can_run(&plan));
        let source = RepeatableSource::of(&plan, &schema).filter(|_| can_be_repeated);
        let layout = Layout::of(plan.as_ref(), &schema, source.is_some());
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
        let store = Store::new(blocks, level, Arc::new(format), options.entry, options.executors);

        let context = state.task_ctx();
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

    async fn write(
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

    fn new(
        store: Arc<Store>,
        partitions: Vec<Option<Summary>>,
        layout: Layout,
        source: Option<RepeatableSource>,
    ) -> Arc<Self> {
        let mut summary = Summary::default();
        partitions.iter().flatten().for_each(|partition| summary.extend(partition));
        Arc::new(Self {
            room: store.room(),
            store,
            partitions,
            summary,
            layout,
            source,
            misses: AtomicU64::new(0),
            details: OnceLock::new(),
        })
    }

    /// Computes evicted blocks again. False if the whole should be filled anew: blocks are lost
    /// that cannot be computed alone, or those that did not fit may do so now.
    pub async fn restore(&self, state: &SessionState) -> Result<bool> {
        if self.may_fit_now() {
            return Ok(false);
        }
        let mut lost = self.missing();
        lost.retain(|&partition| self.partitions[partition].is_some());
        let (false, Some(source)) = (lost.is_empty(), &self.source) else {
            return Ok(lost.is_empty());
        };
        // Tables that keep evicting each other would be encoded anew by every query. Trying ever more
        // seldom leaves the other queries to read the source, which costs less.
        if !(self.misses.fetch_add(1, Relaxed) + 1).is_power_of_two() {
            return Ok(true);
        }
        self.write(source, lost, state).await?;
        Ok(true)
    }

    fn may_fit_now(&self) -> bool {
        self.partitions.iter().any(Option::is_none) && self.store.has_much_more_room(self.room)
    }

    /// The same rows at another level, or `None` if blocks are missing or damaged.
    pub async fn move_to(
        self: &Arc<Self>,
        level: StorageLevel,
        state: &SessionState,
    ) -> Result<Option<Arc<Self>>> {
        let store = self.store.sibling(level_for(self.source(), level));
        let partitions = match self.store.executors() {
            None => self.copy_to(&store).await?,
            Some(_) if !self.missing().is_empty() => None,
            // The holders encode their rows anew, so that no block has to travel.
            Some(_) => {
                let (scan, all) =
                    (CacheScanExec::whole(self), (0..self.partitions.len()).collect());
                Some(store.write_plan(Arc::new(scan), all, true, state.task_ctx()).await?)
            }
        };
        Ok(partitions.map(|all| Self::new(store, all, self.layout.clone(), self.source.clone())))
    }

    async fn copy_to(&self, store: &Store) -> Result<Option<Vec<Option<Summary>>>> {
        let mut partitions = self.partitions.clone();
        for (partition, summary) in partitions.iter_mut().enumerate() {
            let copied = match self.store.read(partition).await {
                Ok(Some(reader)) => store.copy(partition, &reader).await,
                Ok(None) => return Ok(None),
                Err(error) => Err(error),
            };
            match copied {
                Ok(true) => {}
                Ok(false) => *summary = None,
                Err(error) if error.is_block_lost() => return Ok(None),
                Err(error) => return Err(storage_error(error)),
            }
        }
        Ok(Some(partitions))
    }

    /// The partition's block, unless it is missing.
    pub async fn read(&self, partition: usize) -> Result<Option<BlockReader>> {
        self.store.read(partition).await.map_err(storage_error)
    }

    /// Blocks on this node that stand for all the rows, and every how many chunks are to be looked at.
    pub async fn samples(
        &self,
        partitions: &[usize],
        chunks: usize,
    ) -> Result<(Vec<BlockReader>, usize)> {
        if self.store.executors().is_some() {
            let sample = self.store.sample(&self.partitions).await.map_err(storage_error)?;
            return Ok((Vec::from_iter(sample), 1));
        }
        let mut readers = Vec::new();
        for &partition in partitions {
            readers.extend(self.read(partition).await?);
        }
        Ok((readers, self.summary.chunk_rows.len().div_ceil(chunks).max(1)))
    }

    /// The partitions that have no block now.
    pub fn missing(&self) -> Vec<usize> {
        (0..self.partitions.len())
            .filter(|&partition| self.store.copies(partition).is_empty())
            .collect()
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage { partitions: self.partitions.len() as u64, ..Usage::default() };
        for (partition, summary) in self.partitions.iter().enumerate() {
            let copies = self.store.copies(partition);
            if !copies.is_empty() {
                usage.cached_partitions += 1;
                usage.rows += summary.as_ref().map_or(0, Summary::rows) as u64;
            }
            for (_, status) in copies {
                usage.memory_bytes += status.memory_size;
                usage.disk_bytes += status.disk_size;
            }
        }
        usage
    }

    pub fn format(&self) -> &Arc<ColumnarFormat> {
        &self.store.format
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn source(&self) -> Option<&RepeatableSource> {
        self.source.as_ref()
    }

    pub fn partitions(&self) -> &[Option<Summary>] {
        &self.partitions
    }

    /// The figures of all the partitions that fit.
    pub fn summary(&self) -> &Summary {
        &self.summary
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

/// Blocks that cannot be computed again alone spill to disk rather than be evicted.
fn level_for(source: Option<&RepeatableSource>, level: StorageLevel) -> StorageLevel {
    if source.is_some() { level } else { level.with_disk() }
}
