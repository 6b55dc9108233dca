//! One executor, as the driver and its master call it.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use charcloth_storage_core::{
    BlockFilter, BlockGroup, BlockId, BlockStatus, Decommissioned, Result as StorageResult,
    StorageEndpoint,
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use crate::runtime::{Task, within};
use crate::session::{Order, Removal, ToExecutor};
use crate::{NetworkError, Result};

/// It outlives a session, because an executor that was taken for lost may come back.
pub(super) struct Member {
    link: Mutex<Arc<ToExecutor>>,
    /// The removals that the executor has not confirmed.
    owed: Mutex<HashSet<Removal>>,
    /// Held by a session until its end has been dealt with.
    pub(super) seat: Arc<tokio::sync::Mutex<()>>,
    pub(super) decommissioned: OnceLock<Decommissioned>,
    io: Handle,
}

impl Member {
    pub(super) fn new(link: Arc<ToExecutor>, io: Handle) -> Self {
        let (owed, seat, decommissioned) = Default::default();
        Self { link: Mutex::new(link), owed, seat, decommissioned, io }
    }

    pub(super) fn link(&self) -> Arc<ToExecutor> {
        self.link.lock().clone()
    }

    pub(super) fn owe(&self, removal: Removal) {
        self.owed.lock().insert(removal);
    }

    /// Moves to a new session, and repeats the removals that the executor missed.
    pub(super) fn resume(self: &Arc<Self>, link: Arc<ToExecutor>) {
        *self.link.lock() = link;
        for removal in self.owed.lock().clone() {
            let member = self.clone();
            self.io.spawn(async move { member.remove(Order::Discard, removal).await });
        }
    }

    /// A lost executor's failure is no error, since it will be told if it comes back.
    async fn remove(&self, order: fn(Removal) -> Order, removal: Removal) -> StorageResult<()> {
        self.owe(removal.clone());
        match self.ask(order(removal.clone())).await {
            Ok(()) => drop(self.owed.lock().remove(&removal)),
            Err(NetworkError::ExecutorLost(_)) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    async fn ask<T: DeserializeOwned + Send + 'static>(&self, order: Order) -> Result<T> {
        let link = self.link();
        Task::spawn(&self.io, async move { within(link.timeout(), link.ask(order)).await }).await?
    }
}

#[async_trait]
impl StorageEndpoint for Member {
    async fn block_status(&self, id: &BlockId) -> StorageResult<Option<BlockStatus>> {
        Ok(self.ask(Order::BlockStatus(id.clone())).await?)
    }

    async fn matching_blocks(&self, filter: &BlockFilter) -> StorageResult<Vec<BlockId>> {
        let ids: Vec<BlockId> = self.ask(Order::Blocks).await?;
        Ok(ids.into_iter().filter(filter).collect())
    }

    async fn remove_block(&self, id: &BlockId) -> StorageResult<()> {
        self.remove(Order::Remove, Removal::Block(id.clone())).await
    }

    async fn remove_group(&self, group: BlockGroup) -> StorageResult<()> {
        self.remove(Order::Remove, Removal::Group(group)).await
    }

    async fn discard_group(&self, group: BlockGroup) -> StorageResult<()> {
        self.remove(Order::Discard, Removal::Group(group)).await
    }

    async fn restore_copies(&self, ids: &[BlockId]) -> StorageResult<()> {
        // Copying may rightly take longer than the timeout.
        Ok(self.link().ask(Order::RestoreCopies(ids.to_vec())).await?)
    }
}
