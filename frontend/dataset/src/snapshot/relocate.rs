//! Moves a snapshot's rows to another storage level.

use std::sync::Arc;

use charcloth_storage_columnar::Summary;
use charcloth_storage_core::StorageLevel;
use datafusion::error::Result;
use datafusion::execution::SessionState;

use super::{Snapshot, Store, level_for};
use crate::error::storage_error;
use crate::scan::CacheScanExec;

impl Snapshot {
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
                Err(error) if store.does_without(&error) => *summary = None,
                Err(error) => return Err(storage_error(error)),
            }
        }
        Ok(Some(partitions))
    }
}
