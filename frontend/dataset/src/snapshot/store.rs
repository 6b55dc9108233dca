//! Writes a snapshot's blocks, and removes them when it is dropped.

use std::fmt;
use std::sync::Arc;

use charcloth_cleaner::Reference;
use charcloth_storage_columnar::{BatchEncoder, ColumnarFormat, Summary};
use charcloth_storage_core::{
    BlockId, BlockManager, BlockManagerId, BlockPart, BlockReader, BlockStatus, Creation,
    RemoteChunks, StorageError, StorageLevel,
};
use datafusion::common::runtime::JoinSet;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use futures::TryStreamExt;

use crate::error::{columnar_error, storage_error};
use crate::executors::Executors;

/// Writers share it, so even one that outlives a cancelled fill leaves no block behind.
pub(crate) struct Store {
    pub(super) blocks: Arc<BlockManager>,
    pub(super) rdd: u32,
    pub(super) level: StorageLevel,
    pub format: Arc<ColumnarFormat>,
    /// `None` on an executor, whose blocks are the driver's to remove.
    pub(super) owner: Option<Owner>,
}

#[derive(Clone)]
pub(super) struct Owner {
    /// Keeps the cleaner from announcing the entry's end until these blocks are gone.
    entry: Reference,
    /// Where the blocks are, unless they are in this process.
    executors: Option<Arc<dyn Executors>>,
}

impl Store {
    pub(super) fn new(
        blocks: &Arc<BlockManager>,
        level: StorageLevel,
        format: Arc<ColumnarFormat>,
        entry: Reference,
        executors: Option<Arc<dyn Executors>>,
    ) -> Arc<Self> {
        let owner = Some(Owner { entry, executors });
        Arc::new(Self {
            blocks: Arc::clone(blocks),
            rdd: blocks.new_rdd_id(),
            level,
            format,
            owner,
        })
    }

    /// An empty store of the same format.
    pub fn sibling(&self, level: StorageLevel) -> Arc<Self> {
        let (blocks, format) = (Arc::clone(&self.blocks), Arc::clone(&self.format));
        Arc::new(Self {
            rdd: blocks.new_rdd_id(),
            blocks,
            level,
            format,
            owner: self.owner.clone(),
        })
    }

    pub(super) fn executors(&self) -> Option<&Arc<dyn Executors>> {
        self.owner.as_ref()?.executors.as_ref()
    }

    /// The memory that running queries leave to blocks. On a cluster it changes with the members.
    pub fn room(&self) -> u64 {
        let here = || self.blocks.free_memory() + self.blocks.memory_used();
        self.executors().map_or_else(here, |executors| executors.memory())
    }

    /// Whether an eighth of a budget has come free since there was `room`.
    pub fn has_much_more_room(&self, room: u64) -> bool {
        self.room() > room + self.blocks.max_memory() / 8
    }

    /// The number in its blocks' names.
    pub fn rdd(&self) -> u32 {
        self.rdd
    }

    pub fn level(&self) -> StorageLevel {
        self.level
    }

    pub(super) fn id(&self, partition: usize) -> BlockId {
        BlockId::Rdd { rdd: self.rdd, partition: partition as u32 }
    }

    pub fn copies(&self, partition: usize) -> Vec<(BlockManagerId, BlockStatus)> {
        let id = self.id(partition);
        match self.executors() {
            Some(executors) => executors.holders(&id).into_iter().collect(),
            None => Vec::from_iter(
                self.blocks.status(&id).map(|status| (self.blocks.id().clone(), status)),
            ),
        }
    }

    /// The executors that have a partition. In one process there are none.
    pub fn holders(&self, partition: usize) -> Vec<BlockManagerId> {
        let holders = self.executors().map(|executors| executors.holders(&self.id(partition)));
        holders.unwrap_or_default().into_keys().collect()
    }

    pub async fn read(&self, partition: usize) -> Result<Option<BlockReader>, StorageError> {
        self.blocks.get_as(&self.id(partition), Arc::clone(&self.format) as _).await
    }

    /// These chunks of a partition, or some sections of them, from another node.
    pub async fn fetch(
        &self,
        partition: usize,
        chunks: Vec<usize>,
        sections: Option<Vec<usize>>,
    ) -> Result<Option<RemoteChunks>, StorageError> {
        let part = BlockPart { id: self.id(partition), chunks: Some(chunks), sections };
        self.blocks.get_remote(part, Arc::clone(&self.format) as _, None).await
    }

    async fn create(&self, partition: usize) -> Result<Creation, StorageError> {
        self.blocks.create(self.id(partition), self.level, Arc::clone(&self.format) as _).await
    }

    /// Stores the rows of `plan` as `partitions`, in parallel. The summaries come in the same order,
    /// with `None` where a block did not fit.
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
        let mut summaries = vec![None; partitions.len()];
        let mut tasks = JoinSet::new();
        for (place, partition) in partitions.into_iter().enumerate() {
            let (store, batches) = (Arc::clone(self), plan.execute(place, Arc::clone(&context))?);
            tasks.spawn(async move { Ok((place, store.write(partition, batches).await?)) });
        }
        while let Some(joined) = tasks.join_next().await {
            match joined
                .unwrap_or_else(|error| Err(DataFusionError::ExecutionJoin(Box::new(error))))
            {
                Ok((place, summary)) => summaries[place] = summary,
                Err(error) => {
                    tasks.shutdown().await;
                    return Err(error);
                }
            }
        }
        Ok(summaries)
    }

    pub async fn write(
        &self,
        partition: usize,
        mut batches: SendableRecordBatchStream,
    ) -> Result<Option<Summary>> {
        let mut writer = match self.create(partition).await.map_err(storage_error)? {
            Creation::New(writer) => Some(writer),
            // Another query has restored it, and knows its summary.
            Creation::Exists(_) if self.owner.is_some() => return Ok(None),
            // An earlier run of this task has stored it, and its reply was lost.
            Creation::Exists(_) => None,
        };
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
            && writer.finish().map_err(storage_error)?.is_none()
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
        Ok(writer.finish()?.is_some())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        match self.owner.take() {
            Some(Owner { entry, executors: Some(executors) }) => executors.discard(self.rdd, entry),
            Some(_entry) => self.blocks.discard_rdd(self.rdd),
            None => {}
        }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rdd_{} at {}", self.rdd, self.level)
    }
}
