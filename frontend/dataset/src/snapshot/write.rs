//! Writes a snapshot's blocks.

use std::sync::Arc;

use charcloth_storage_columnar::{BatchEncoder, Summary};
use charcloth_storage_core::{BlockReader, BlockWriter, Creation, StorageError};
use datafusion::common::runtime::JoinSet;
use datafusion::common::stats::Precision;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use futures::TryStreamExt;

use super::Store;
use crate::error::{CacheError, columnar_error, storage_error};

impl Store {
    async fn create(&self, partition: usize) -> Result<Creation, StorageError> {
        self.blocks.create(self.id(partition), self.level, Arc::clone(&self.format) as _).await
    }

    /// Stores the rows of `plan` as `partitions`, in parallel. The summaries come in the same order,
    /// with `None` where a block did not fit. Once one has not, no further one is begun.
    pub async fn write_plan(
        self: &Arc<Self>,
        plan: Arc<dyn ExecutionPlan>,
        partitions: Vec<usize>,
        is_repeatable: bool,
        context: Arc<TaskContext>,
    ) -> Result<Vec<Option<Summary>>> {
        if let Some(executors) = self.executors() {
            return executors.write(self, plan, partitions, is_repeatable, context).await;
        }
        // Each writer has buffers that no budget counts. But other plans' partitions may wait for
        // each other, and so must all run at once.
        let at_once =
            if is_repeatable { context.session_config().target_partitions() } else { usize::MAX };
        let mut summaries = vec![None; partitions.len()];
        let mut waiting = partitions.into_iter().enumerate();
        let (mut tasks, mut has_room) = (JoinSet::new(), true);
        loop {
            while has_room
                && tasks.len() < at_once
                && let Some((place, partition)) = waiting.next()
            {
                let written = self.write(partition, plan.as_ref(), place, Arc::clone(&context))?;
                tasks.spawn(async move { Ok((place, written.await?)) });
            }
            let Some(joined) = tasks.join_next().await else { return Ok(summaries) };
            match joined
                .unwrap_or_else(|error| Err(DataFusionError::ExecutionJoin(Box::new(error))))
            {
                Ok((place, summary)) => {
                    has_room &= summary.is_some();
                    summaries[place] = summary;
                }
                Err(error) => {
                    tasks.shutdown().await;
                    return Err(error);
                }
            }
        }
    }

    /// Stores the rows of the partition of `plan` at `place` as `partition`.
    pub fn write(
        self: &Arc<Self>,
        partition: usize,
        plan: &dyn ExecutionPlan,
        place: usize,
        context: Arc<TaskContext>,
    ) -> Result<impl Future<Output = Result<Option<Summary>>> + use<>> {
        // With a disk, a block evicts only once it is complete.
        let rows = if self.level.use_disk() { None } else { exact_rows(plan, place) };
        let (store, batches) = (Arc::clone(self), plan.execute(place, context)?);
        Ok(async move {
            let written = store.try_write(partition, batches, rows).await;
            written.or_else(|error| match CacheError::of(&error) {
                Some(CacheError::Storage(cause)) if store.does_without(cause) => Ok(None),
                _ => Err(error),
            })
        })
    }

    /// Whether a block that the disk has failed is left out, like one that does not fit.
    pub(super) fn does_without(&self, error: &StorageError) -> bool {
        use StorageError::{Corrupt, Read, Write};
        let is_spared = self.is_recomputable && matches!(error, Write(..) | Read(..) | Corrupt(..));
        if is_spared {
            tracing::warn!("{error}; its rows will be read from the source");
        }
        is_spared
    }

    /// False if the block did not fit.
    fn finish(&self, writer: BlockWriter) -> Result<bool, StorageError> {
        let block = writer.finish()?;
        block.iter().filter(|_| self.is_recomputable).for_each(BlockReader::mark_recomputable);
        Ok(block.is_some())
    }

    async fn try_write(
        &self,
        partition: usize,
        mut batches: SendableRecordBatchStream,
        rows: Option<usize>,
    ) -> Result<Option<Summary>> {
        let mut writer = match self.create(partition).await.map_err(storage_error)? {
            Creation::New(writer) => Some(writer),
            // Another query has restored it, and knows its summary.
            Creation::Exists(_) if self.owner.is_some() => return Ok(None),
            // An earlier run of this task has stored it, and its reply was lost.
            Creation::Exists(_) => None,
        };
        if let (Some(writer), Some(rows)) = (&mut writer, rows) {
            writer.expect_chunks(rows / self.format.batch_size());
        }
        let mut encoder = BatchEncoder::new(Arc::clone(&self.format));
        let mut is_done = false;
        while !is_done {
            let chunks = match batches.try_next().await? {
                Some(batch) => encoder.push(&batch),
                None => {
                    is_done = true;
                    encoder.flush().map(Vec::from_iter)
                }
            };
            for chunk in chunks.map_err(columnar_error)? {
                if let Some(writer) = &mut writer
                    && !writer.push(Arc::new(chunk)).map_err(storage_error)?
                {
                    return Ok(None);
                }
            }
        }
        if let Some(writer) = writer
            && !self.finish(writer).map_err(storage_error)?
        {
            return Ok(None);
        }
        self.blocks.replicate(&self.id(partition)).await;
        Ok(Some(encoder.into_summary()))
    }

    /// Stores another block's chunks. False if they do not fit.
    pub async fn copy(&self, partition: usize, from: &BlockReader) -> Result<bool, StorageError> {
        let Creation::New(mut writer) = self.create(partition).await? else {
            return Ok(true);
        };
        for index in 0..from.len() {
            if !writer.push(from.chunk(index)?)? {
                return Ok(false);
            }
        }
        self.finish(writer)
    }
}

fn exact_rows(plan: &dyn ExecutionPlan, partition: usize) -> Option<usize> {
    let of_partition = StatisticsArgs::new().with_partition(Some(partition));
    match StatisticsContext::new().compute(plan, &of_partition).ok()?.num_rows {
        Precision::Exact(rows) => Some(rows),
        _ => None,
    }
}
