//! Writes a snapshot's blocks, and removes them when it is dropped.

use std::fmt;
use std::sync::Arc;

use charcloth_cleaner::Reference;
use charcloth_storage_columnar::{BatchEncoder, ColumnarFormat, Summary};
use charcloth_storage_core::{
    BlockId, BlockManager, BlockReader, BlockStatus, Creation, StorageError, StorageLevel,
};
use datafusion::common::runtime::JoinSet;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

use crate::error::{columnar_error, storage_error};

/// Writers share it, so even one that outlives a cancelled fill leaves no block behind.
pub(super) struct Store {
    blocks: Arc<BlockManager>,
    rdd: u32,
    level: StorageLevel,
    pub format: Arc<ColumnarFormat>,
    /// Keeps the cleaner from announcing the entry's end until these blocks are gone.
    entry: Reference,
}

impl Store {
    pub fn new(
        blocks: &Arc<BlockManager>,
        level: StorageLevel,
        format: Arc<ColumnarFormat>,
        entry: Reference,
    ) -> Arc<Self> {
        Arc::new(Self {
            blocks: Arc::clone(blocks),
            rdd: blocks.new_rdd_id(),
            level,
            format,
            entry,
        })
    }

    /// An empty store of the same format.
    pub fn sibling(&self, level: StorageLevel) -> Arc<Self> {
        Self::new(&self.blocks, level, Arc::clone(&self.format), self.entry.clone())
    }

    /// The memory that running queries leave to blocks.
    pub fn room(&self) -> u64 {
        self.blocks.free_memory() + self.blocks.memory_used()
    }

    /// Whether queries have given back an eighth of the budget since there was `room`.
    pub fn has_much_more_room(&self, room: u64) -> bool {
        self.room() > room + self.blocks.max_memory() / 8
    }

    fn id(&self, partition: usize) -> BlockId {
        BlockId::Rdd { rdd: self.rdd, partition: partition as u32 }
    }

    pub fn status(&self, partition: usize) -> Option<BlockStatus> {
        self.blocks.status(&self.id(partition))
    }

    pub async fn read(&self, partition: usize) -> Result<Option<BlockReader>, StorageError> {
        self.blocks.get(&self.id(partition)).await
    }

    async fn create(&self, partition: usize) -> Result<Creation, StorageError> {
        self.blocks.create(self.id(partition), self.level, Arc::clone(&self.format) as _).await
    }

    /// Stores each partition's rows, in parallel. The summaries come in the same order, with `None`
    /// where no block was written.
    pub async fn write_all(
        self: &Arc<Self>,
        partitions: Vec<(usize, SendableRecordBatchStream)>,
    ) -> Result<Vec<Option<Summary>>> {
        let mut summaries = vec![None; partitions.len()];
        let mut tasks = JoinSet::new();
        for (place, (partition, batches)) in partitions.into_iter().enumerate() {
            let store = Arc::clone(self);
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

    async fn write(
        &self,
        partition: usize,
        mut batches: SendableRecordBatchStream,
    ) -> Result<Option<Summary>> {
        let Creation::New(mut writer) = self.create(partition).await.map_err(storage_error)? else {
            return Ok(None);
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
                if !writer.push(Arc::new(chunk)).map_err(storage_error)? {
                    return Ok(None);
                }
            }
        }
        Ok(writer.finish().map_err(storage_error)?.map(|_| encoder.into_summary()))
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
        self.blocks.discard_rdd(self.rdd);
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rdd_{} at {}", self.rdd, self.level)
    }
}
