//! The master itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use futures::future::{BoxFuture, join_all};

use super::table::{NodeRecord, Table};
use super::{BlockFilter, BlockStatus, Master, MemoryStatus, StorageEndpoint};
use crate::sync::{AtomicU32, AtomicU64, Mutex};
use crate::{BlockGroup, BlockId, BlockManagerId, NodeInfo, NodeRole, Result};

/// Knows which nodes hold each reported block, and how much memory each node has left.
#[derive(Default)]
pub struct BlockManagerMaster {
    next_rdd_id: AtomicU32,
    next_broadcast_id: AtomicU64,
    table: Mutex<Table>,
}

impl BlockManagerMaster {
    /// The nodes that have reported the block, and where each keeps it.
    pub fn holders(&self, id: &BlockId) -> BTreeMap<BlockManagerId, BlockStatus> {
        self.table.lock().holders(id).map(|(node, status)| (node.id.clone(), *status)).collect()
    }

    /// The [`holders`](Self::holders) alone, in order. Among many blocks this is the quicker look-up,
    /// because it reads no sizes.
    pub fn holder_ids(&self, id: &BlockId) -> Vec<BlockManagerId> {
        let mut nodes =
            Vec::from_iter(self.table.lock().holders(id).map(|(node, _)| node.id.clone()));
        nodes.sort();
        nodes
    }

    /// Erases a lost node at once. Awaiting the result has a surviving holder of each of its
    /// replicated partitions and stream blocks restore their copies.
    ///
    /// The node may come back. So while its endpoint lives, that is still told of removals, although
    /// its answers no longer count.
    pub fn remove_node(&self, node: &BlockManagerId) -> impl Future<Output = ()> + Send + use<> {
        let mut table = self.table.lock();
        let lost = table.lose_node(node);
        Self::repair(&table, lost.iter().flat_map(|lost| &lost.blocks))
    }

    /// Awaiting the result has the partitions and stream blocks that lack copies given more. It is
    /// for when a node has joined.
    pub fn restore_copies(&self) -> impl Future<Output = ()> + Send + use<> {
        let table = self.table.lock();
        let is_short = |id: &&BlockId| {
            let wanted =
                table.holders(id).map(|(_, status)| status.level.replication().into()).max();
            wanted > Some(table.holders(id).count())
        };
        Self::repair(&table, table.nodes().flat_map(|node| &node.blocks).filter(is_short))
    }

    fn repair<'a>(table: &Table, ids: impl Iterator<Item = &'a BlockId>) -> BoxFuture<'static, ()> {
        let mut repairs = BTreeMap::<_, Vec<_>>::new();
        for id in ids {
            if matches!(id, BlockId::Rdd { .. } | BlockId::Stream { .. })
                && let Some((survivor, status)) = table.holders(id).next()
                && status.level.replication() > 1
            {
                repairs.entry(survivor.id.clone()).or_default().push(id.clone());
            }
        }
        let endpoint = |node| table.node(&node)?.endpoint.upgrade();
        let repairs = repairs.into_iter().filter_map(|(node, ids)| Some((endpoint(node)?, ids)));
        let repairs = join_all(repairs.map(|(endpoint, ids)| async move {
            if let Err(error) = endpoint.restore_copies(&ids).await {
                tracing::warn!("cannot restore missing copies: {error}");
            }
        }));
        Box::pin(async { drop(repairs.await) })
    }

    /// Calls the chosen nodes together, so that one that is slow or fails holds up no other.
    async fn ask<T, F: Future<Output = Result<T>>>(
        &self,
        chosen: impl Fn(&BlockManagerId) -> bool,
        call: impl Fn(Arc<dyn StorageEndpoint>) -> F,
    ) -> Result<Vec<(BlockManagerId, T)>> {
        // A copy, because nodes report back while they are being called.
        let (nodes, endpoints): (Vec<_>, Vec<_>) =
            self.table.lock().endpoints(chosen).into_iter().unzip();
        let answers = join_all(endpoints.into_iter().map(call)).await;
        // A node that was lost meanwhile holds nothing, so its failure is no error.
        let table = self.table.lock();
        let answers = nodes.into_iter().zip(answers);
        let answers = answers.filter(|(node, _)| table.node(node).is_some());
        answers.map(|(node, answer)| Ok((node, answer?))).collect()
    }

    /// Calls every node but `spared`, and then again those that have a block of the group: it may
    /// be a replica that arrived behind the first call.
    async fn sweep<F: Future<Output = Result<()>>>(
        &self,
        group: BlockGroup,
        spared: Option<&BlockManagerId>,
        call: impl Fn(Arc<dyn StorageEndpoint>) -> F,
    ) -> Result<()> {
        self.ask(|node| Some(node) != spared, &call).await?;
        let holders = self.table.lock().holders_in(group);
        self.ask(|node| Some(node) != spared && holders.contains(node), &call).await.map(drop)
    }
}

#[async_trait]
impl Master for BlockManagerMaster {
    fn new_rdd_id(&self) -> u32 {
        self.next_rdd_id.fetch_add(1, Ordering::Relaxed)
    }

    fn new_broadcast_id(&self) -> u64 {
        self.next_broadcast_id.fetch_add(1, Ordering::Relaxed)
    }

    fn register(
        &self,
        node: &BlockManagerId,
        max_memory: u64,
        endpoint: Weak<dyn StorageEndpoint>,
    ) {
        self.table.lock().add_node(node, max_memory, endpoint);
    }

    fn unregister(&self, node: &BlockManagerId) {
        self.table.lock().remove_node(node);
    }

    fn update_node(&self, node: &BlockManagerId, info: NodeInfo) {
        self.table.lock().update_node(node, info);
    }

    fn update_block(&self, node: &BlockManagerId, id: &BlockId, status: Option<BlockStatus>) {
        self.table.lock().update_block(node, id, status);
    }

    async fn nodes(&self) -> Result<BTreeMap<BlockManagerId, NodeInfo>> {
        let table = self.table.lock();
        Ok(table.nodes().map(|node| (node.id.clone(), node.info.clone())).collect())
    }

    async fn locations(&self, id: &BlockId) -> Result<Vec<BlockManagerId>> {
        Ok(self.holder_ids(id))
    }

    async fn nearest_locations(
        &self,
        id: &BlockId,
        reader: &BlockManagerId,
    ) -> Result<Vec<BlockManagerId>> {
        let table = self.table.lock();
        let (reader, mut nodes) = (table.node(reader), Vec::from_iter(table.holders(id)));
        fastrand::shuffle(&mut nodes);
        nodes.sort_by_key(|(NodeRecord { info, .. }, _)| {
            (info.role == NodeRole::Fallback, reader.map(|reader| reader.info.distance(info)))
        });
        Ok(nodes.into_iter().map(|(node, _)| node.id.clone()).collect())
    }

    async fn block_status(
        &self,
        id: &BlockId,
        ask_nodes: bool,
    ) -> Result<BTreeMap<BlockManagerId, BlockStatus>> {
        if !ask_nodes {
            return Ok(self.holders(id));
        }
        let found = self.ask(|_| true, |node| async move { node.block_status(id).await }).await?;
        Ok(found.into_iter().filter_map(|(node, status)| Some((node, status?))).collect())
    }

    async fn matching_blocks(
        &self,
        filter: &BlockFilter,
        ask_nodes: bool,
    ) -> Result<BTreeSet<BlockId>> {
        if !ask_nodes {
            let table = self.table.lock();
            let ids = table.nodes().flat_map(|node| &node.blocks);
            return Ok(ids.filter(|id| filter(id)).cloned().collect());
        }
        let found = self.ask(|_| true, |node| async move { node.matching_blocks(filter).await });
        Ok(found.await?.into_iter().flat_map(|(_, ids)| ids).collect())
    }

    async fn memory_status(&self) -> Result<BTreeMap<BlockManagerId, MemoryStatus>> {
        let status = |node: &NodeRecord| MemoryStatus {
            total: node.max_memory,
            free: node.max_memory.saturating_sub(node.memory_used),
        };
        Ok(self.table.lock().nodes().map(|node| (node.id.clone(), status(node))).collect())
    }

    async fn remove_block(&self, id: &BlockId) -> Result<()> {
        let mut nodes = BTreeSet::from_iter(self.holder_ids(id));
        nodes.extend(self.table.lock().lost().cloned());
        let holds = |node: &BlockManagerId| nodes.contains(node);
        self.ask(holds, |node| async move { node.remove_block(id).await }).await.map(drop)
    }

    async fn remove_group(&self, group: BlockGroup, spared: Option<&BlockManagerId>) -> Result<()> {
        self.sweep(group, spared, |node| async move { node.remove_group(group).await }).await
    }

    async fn discard_group(&self, group: BlockGroup) -> Result<()> {
        self.sweep(group, None, |node| async move { node.discard_group(group).await }).await
    }
}
