//! The master, as an executor's block manager sees it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use charcloth_storage_core::{
    BlockFilter, BlockGroup, BlockId, BlockManagerId, BlockStatus, Master, MemoryStatus, NodeInfo,
    Result as StorageResult, StorageEndpoint,
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::ids::Ids;
use crate::session::{Question, Report, ToDriver, Whereabouts};
use crate::transfer::Directory;
use crate::{NetworkError, Result};

/// Speaks for one block manager: the first that registers.
pub(super) struct RemoteMaster {
    pub(super) driver_address: String,
    ids: Ids,
    node: OnceLock<(BlockManagerId, Weak<dyn StorageEndpoint>)>,
    pub(super) unregistered: CancellationToken,
    told: Mutex<Told>,
}

/// All that the master should know, kept so that a new session can tell it again.
#[derive(Default)]
struct Told {
    link: Option<Arc<ToDriver>>,
    info: NodeInfo,
    blocks: HashMap<BlockId, BlockStatus>,
}

impl Told {
    fn report(&self, report: Report) {
        if let Some(link) = &self.link {
            // If the session has ended, the next one repeats the report.
            link.notify(report).ok();
        }
    }
}

impl RemoteMaster {
    pub(super) fn new(driver_address: String, seat: u32) -> Self {
        let (node, unregistered, told) = Default::default();
        Self { driver_address, ids: Ids::new(seat), node, unregistered, told }
    }

    pub(super) fn endpoint(&self, node: &BlockManagerId) -> Option<Arc<dyn StorageEndpoint>> {
        self.node.get().filter(|(id, _)| id == node)?.1.upgrade()
    }

    pub(super) fn info(&self) -> NodeInfo {
        self.told.lock().info.clone()
    }

    /// Moves to a new session, and reports everything again.
    pub(super) fn resume(&self, link: Arc<ToDriver>) {
        let mut told = self.told.lock();
        told.link = Some(link);
        told.report(Report::Node(told.info.clone()));
        for (id, status) in &told.blocks {
            told.report(Report::Block(id.clone(), Some(*status)));
        }
    }

    fn speaks_for(&self, node: &BlockManagerId) -> bool {
        self.node.get().is_some_and(|(id, _)| id == node)
    }

    async fn ask<T: DeserializeOwned>(&self, question: Question) -> StorageResult<T> {
        let link = self.told.lock().link.clone();
        let link =
            link.ok_or_else(|| NetworkError::Connection("it has not been made yet".into()))?;
        Ok(link.ask(question).await?)
    }
}

#[async_trait]
impl Master for RemoteMaster {
    fn new_rdd_id(&self) -> u32 {
        self.ids.rdd()
    }

    fn new_broadcast_id(&self) -> u64 {
        self.ids.broadcast()
    }

    fn register(&self, node: &BlockManagerId, _: u64, endpoint: Weak<dyn StorageEndpoint>) {
        self.node.get_or_init(|| (node.clone(), endpoint));
    }

    fn unregister(&self, node: &BlockManagerId) {
        if self.speaks_for(node) {
            self.unregistered.cancel();
        }
    }

    fn update_node(&self, node: &BlockManagerId, info: NodeInfo) {
        let mut told = self.told.lock();
        if self.speaks_for(node) {
            told.info = info.clone();
            told.report(Report::Node(info));
        }
    }

    fn update_block(&self, node: &BlockManagerId, id: &BlockId, status: Option<BlockStatus>) {
        let mut told = self.told.lock();
        if self.speaks_for(node) {
            match status {
                Some(status) => told.blocks.insert(id.clone(), status),
                None => told.blocks.remove(id),
            };
            told.report(Report::Block(id.clone(), status));
        }
    }

    async fn nodes(&self) -> StorageResult<BTreeMap<BlockManagerId, NodeInfo>> {
        self.ask(Question::Nodes).await
    }

    async fn locations(&self, id: &BlockId) -> StorageResult<Vec<BlockManagerId>> {
        self.ask(Question::Locations(id.clone())).await
    }

    async fn nearest_locations(
        &self,
        id: &BlockId,
        reader: &BlockManagerId,
    ) -> StorageResult<Vec<BlockManagerId>> {
        self.ask(Question::NearestLocations(id.clone(), reader.clone())).await
    }

    async fn block_status(
        &self,
        id: &BlockId,
        ask_nodes: bool,
    ) -> StorageResult<BTreeMap<BlockManagerId, BlockStatus>> {
        self.ask(Question::BlockStatus { id: id.clone(), ask_nodes }).await
    }

    async fn matching_blocks(
        &self,
        filter: &BlockFilter,
        ask_nodes: bool,
    ) -> StorageResult<BTreeSet<BlockId>> {
        let ids: Vec<BlockId> = self.ask(Question::Blocks { ask_nodes }).await?;
        Ok(ids.into_iter().filter(filter).collect())
    }

    async fn memory_status(&self) -> StorageResult<BTreeMap<BlockManagerId, MemoryStatus>> {
        self.ask(Question::MemoryStatus).await
    }

    async fn remove_block(&self, id: &BlockId) -> StorageResult<()> {
        self.ask(Question::RemoveBlock(id.clone())).await
    }

    async fn remove_group(
        &self,
        group: BlockGroup,
        spared: Option<&BlockManagerId>,
    ) -> StorageResult<()> {
        self.ask(Question::RemoveGroup(group, spared.cloned())).await
    }

    async fn discard_group(&self, group: BlockGroup) -> StorageResult<()> {
        self.ask(Question::DiscardGroup(group)).await
    }
}

#[async_trait]
impl Directory for RemoteMaster {
    async fn address(&self, node: &BlockManagerId) -> Result<Option<String>> {
        let found: Option<Whereabouts> = self.ask(Question::Address(node.clone())).await?;
        Ok(found.map(|found| match found {
            Whereabouts::At(address) => address,
            Whereabouts::WithDriver => self.driver_address.clone(),
        }))
    }

    async fn flush(&self) -> Result<()> {
        Ok(self.ask(Question::Flush).await?)
    }
}
