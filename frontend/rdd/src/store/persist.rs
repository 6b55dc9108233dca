//! Marking an RDD to be cached, and taking the mark off.

use std::sync::Arc;

use charcloth_cleaner::Cleaned;
use charcloth_storage_core::StorageError;
use futures::FutureExt;
use get_size2::GetSize;

use super::Cache;
use crate::builder::scope;
use crate::lineage::AnyRdd;
use crate::{Rdd, RddError, Record, Result, Storable, StorageLevel};

impl<T: Record + GetSize> Rdd<T> {
    /// Keeps each partition in memory, as it is, from when a job first computes it: `MEMORY_ONLY`.
    ///
    /// An RDD that is persisted at another level stays at that one, with a warning.
    pub fn cache(&self) -> Self {
        if let Err(error) = self.mark(Cache::of_values()) {
            tracing::warn!("{error}");
        }
        self.clone()
    }

    fn mark(&self, cache: Cache<T>) -> Result<()> {
        let mut current = self.0.cache.write();
        match &*current {
            Some(current) if current.level == cache.level => {}
            Some(current) => {
                return Err(RddError::AlreadyPersisted(self.node().to_string(), current.level));
            }
            None if cache.level == StorageLevel::NONE => {}
            None => {
                let id = self.id();
                self.node()
                    .on_drop(Cleaned::Rdd(id), |master| async move { master.remove_rdd(id).await });
                *current = Some(Arc::new(cache));
                self.node().engine().persisted.add(&self.erased());
            }
        }
        Ok(())
    }
}

impl<T: Storable> Rdd<T> {
    /// Keeps each partition at `level`, from when a job first computes it.
    ///
    /// It is an error to change the level without [`unpersist`](Self::unpersist).
    pub fn persist(&self, level: StorageLevel) -> Result<Self> {
        if !level.is_valid() && level != StorageLevel::NONE {
            return Err(StorageError::InvalidLevel(level).into());
        }
        self.mark(Cache::new(level, self.node().engine().packer()))?;
        Ok(self.clone())
    }
}

impl<T: Record> Rdd<T> {
    /// The level that it is persisted at, or `NONE`.
    pub fn storage_level(&self) -> StorageLevel {
        self.0.level()
    }

    /// Takes the mark off and frees the partitions now. One that a task is reading goes when that
    /// task is done with it.
    pub fn unpersist(&self) {
        self.0.cache.write().take();
        // The driver did the rest when it called the builder, and may have cached it again since.
        if scope::is_rebuilding() {
            return;
        }
        let (engine, id) = (self.node().engine(), self.id());
        engine.blocks.discard_rdd(id);
        let master = engine.blocks.master().clone();
        let mut elsewhere = Box::pin(async move {
            if let Err(error) = master.discard_rdd(id).await {
                tracing::warn!("cannot unpersist RDD {id} on other nodes: {error}");
            }
        });
        if elsewhere.as_mut().now_or_never().is_none() {
            engine.files.runtime().spawn(elsewhere);
        }
    }

    /// Like [`unpersist`](Self::unpersist), and waits until every partition is gone.
    pub async fn unpersist_and_wait(&self) -> Result<()> {
        self.unpersist();
        Ok(self.node().engine().blocks.master().remove_rdd(self.id()).await?)
    }
}
