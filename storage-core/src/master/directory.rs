//! The master's record of nodes and blocks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use async_trait::async_trait;

use super::{BlockFilter, BlockManagerId, BlockStatus, Master, MemoryStatus, StorageEndpoint};
use crate::sync::{AtomicU32, AtomicU64, Mutex};
use crate::{BlockGroup, BlockId, Result};

/// Knows which nodes hold each reported block, and how much memory each node has left.
#[derive(Default)]
pub struct BlockManagerMaster {
    next_rdd_id: AtomicU32,
    next_broadcast_id: AtomicU64,
    directory: Mutex<Directory>,
}

#[derive(Default)]
struct Directory {
    nodes: BTreeMap<BlockManagerId, NodeRecord>,
    holders: HashMap<BlockId, BTreeMap<BlockManagerId, BlockStatus>>,
}

struct NodeRecord {
    max_memory: u64,
    memory_used: u64,
    endpoint: Weak<dyn StorageEndpoint>,
}

impl BlockManagerMaster {
    fn holders(&self, id: &BlockId) -> BTreeMap<BlockManagerId, BlockStatus> {
        self.directory.lock().holders.get(id).cloned().unwrap_or_default()
    }

    /// A copy, because nodes report back while they are being called.
    fn endpoints(&self) -> Vec<(BlockManagerId, Arc<dyn StorageEndpoint>)> {
        let directory = self.directory.lock();
        let nodes = directory.nodes.iter();
        nodes.filter_map(|(id, node)| Some((id.clone(), node.endpoint.upgrade()?))).collect()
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
        self.unregister(node);
        let record = NodeRecord { max_memory, memory_used: 0, endpoint };
        self.directory.lock().nodes.insert(node.clone(), record);
    }

    fn unregister(&self, node: &BlockManagerId) {
        let mut directory = self.directory.lock();
        if directory.nodes.remove(node).is_some() {
            directory.holders.retain(|_, holders| {
                holders.remove(node);
                !holders.is_empty()
            });
        }
    }

    fn update_block(&self, node: &BlockManagerId, id: &BlockId, status: Option<BlockStatus>) {
        let directory = &mut *self.directory.lock();
        let Some(record) = directory.nodes.get_mut(node) else {
            return;
        };
        let holders = directory.holders.entry(id.clone()).or_default();
        if let Some(old) = holders.remove(node) {
            record.memory_used -= old.memory_size;
        }
        if let Some(new) = status {
            record.memory_used += new.memory_size;
            holders.insert(node.clone(), new);
        }
        if holders.is_empty() {
            directory.holders.remove(id);
        }
    }

    async fn locations(&self, id: &BlockId) -> Result<Vec<BlockManagerId>> {
        Ok(self.holders(id).into_keys().collect())
    }

    async fn block_status(
        &self,
        id: &BlockId,
        ask_nodes: bool,
    ) -> Result<BTreeMap<BlockManagerId, BlockStatus>> {
        if !ask_nodes {
            return Ok(self.holders(id));
        }
        let mut found = BTreeMap::new();
        for (node, endpoint) in self.endpoints() {
            found.extend(endpoint.block_status(id).await?.map(|status| (node, status)));
        }
        Ok(found)
    }

    async fn matching_blocks(
        &self,
        filter: &BlockFilter,
        ask_nodes: bool,
    ) -> Result<BTreeSet<BlockId>> {
        if !ask_nodes {
            let directory = self.directory.lock();
            return Ok(directory.holders.keys().filter(|id| filter(id)).cloned().collect());
        }
        let mut found = BTreeSet::new();
        for (_, endpoint) in self.endpoints() {
            found.extend(endpoint.matching_blocks(filter).await?);
        }
        Ok(found)
    }

    async fn memory_status(&self) -> Result<BTreeMap<BlockManagerId, MemoryStatus>> {
        let status = |node: &NodeRecord| MemoryStatus {
            total: node.max_memory,
            free: node.max_memory.saturating_sub(node.memory_used),
        };
        let directory = self.directory.lock();
        Ok(directory.nodes.iter().map(|(id, node)| (id.clone(), status(node))).collect())
    }

    async fn remove_block(&self, id: &BlockId) -> Result<()> {
        let holders = self.holders(id);
        for (node, endpoint) in self.endpoints() {
            if holders.contains_key(&node) {
                endpoint.remove_block(id).await?;
            }
        }
        Ok(())
    }

    async fn remove_group(&self, group: BlockGroup, spared: Option<&BlockManagerId>) -> Result<()> {
        let mut endpoints = self.endpoints();
        endpoints.retain(|(node, _)| Some(node) != spared);
        // A reader on one node must not delay the freeing of the others.
        for (_, endpoint) in &endpoints {
            endpoint.discard_group(group).await?;
        }
        for (_, endpoint) in &endpoints {
            endpoint.remove_group(group).await?;
        }
        Ok(())
    }

    async fn discard_group(&self, group: BlockGroup) -> Result<()> {
        for (_, endpoint) in self.endpoints() {
            endpoint.discard_group(group).await?;
        }
        Ok(())
    }
}
