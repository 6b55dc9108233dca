//! Finds a snapshot's blocks, and removes them when it is dropped.

use std::fmt;
use std::sync::Arc;

use charcloth_cleaner::Reference;
use charcloth_storage_columnar::ColumnarFormat;
use charcloth_storage_core::{
    BlockId, BlockManager, BlockManagerId, BlockPart, BlockReader, BlockStatus, RemoteChunks,
    StorageError, StorageLevel,
};

use crate::executors::Executors;

/// Writers share it, so even one that outlives a cancelled fill leaves no block behind.
pub(crate) struct Store {
    pub(super) blocks: Arc<BlockManager>,
    pub(super) rdd: u32,
    pub(super) level: StorageLevel,
    /// Whether a partition that has no block can be read from the source.
    pub(super) is_recomputable: bool,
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
        is_recomputable: bool,
        format: Arc<ColumnarFormat>,
        entry: Reference,
        executors: Option<Arc<dyn Executors>>,
    ) -> Arc<Self> {
        let owner = Some(Owner { entry, executors });
        Arc::new(Self {
            blocks: Arc::clone(blocks),
            rdd: blocks.new_rdd_id(),
            level,
            is_recomputable,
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
            is_recomputable: self.is_recomputable,
            format,
            owner: self.owner.clone(),
        })
    }

    pub fn is_remote(&self) -> bool {
        self.executors().is_some()
    }

    pub(super) fn executors(&self) -> Option<&Arc<dyn Executors>> {
        self.owner.as_ref()?.executors.as_ref()
    }

    /// The memory that running queries leave to blocks. On a cluster it changes with the members.
    pub fn room(&self) -> u64 {
        let here = || self.blocks.free_memory() + self.blocks.memory_used();
        self.executors().map_or_else(here, |executors| executors.memory())
    }

    /// The memory that nothing holds. A driver does not know its executors'.
    pub(super) fn free_memory(&self) -> Option<u64> {
        self.executors().is_none().then(|| self.blocks.free_memory())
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
        let holders = self.executors().map(|executors| executors.holder_ids(&self.id(partition)));
        holders.unwrap_or_default()
    }

    /// Any node that has a partition.
    pub(super) fn holder(&self, partition: usize) -> Option<BlockManagerId> {
        match self.executors() {
            Some(_) => self.holders(partition).into_iter().next(),
            None => self.blocks.status(&self.id(partition)).map(|_| self.blocks.id().clone()),
        }
    }

    pub fn has(&self, partition: usize) -> bool {
        self.holder(partition).is_some()
    }

    pub async fn read(&self, partition: usize) -> Result<Option<BlockReader>, StorageError> {
        self.blocks.get_as(&self.id(partition), Arc::clone(&self.format) as _).await
    }

    /// Like [`read`](Self::read), but leaves a block on disk if it is there.
    pub async fn peek(&self, partition: usize) -> Result<Option<BlockReader>, StorageError> {
        self.blocks.peek(&self.id(partition), Arc::clone(&self.format) as _).await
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
