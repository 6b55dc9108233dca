//! Who holds what, indexed both by block and by node.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use crate::group::BlockMap;
use crate::sync::RandomState;
use crate::{BlockGroup, BlockId, BlockManagerId, BlockStatus, NodeInfo, StorageEndpoint};

/// Most blocks have one holder, which then costs a look-up no further cache miss.
type Holders = SmallVec<[(BlockManagerId, BlockStatus); 1]>;

#[derive(Default)]
pub(super) struct Table {
    nodes: BTreeMap<BlockManagerId, NodeRecord>,
    holders: BlockMap<Holders>,
    /// Nodes that were lost, for as long as their endpoints live.
    lost: BTreeMap<BlockManagerId, Weak<dyn StorageEndpoint>>,
}

pub(super) struct NodeRecord {
    pub(super) info: NodeInfo,
    pub(super) max_memory: u64,
    pub(super) memory_used: u64,
    pub(super) endpoint: Weak<dyn StorageEndpoint>,
    blocks: HashSet<BlockId, RandomState>,
}

impl Table {
    pub(super) fn nodes(&self) -> &BTreeMap<BlockManagerId, NodeRecord> {
        &self.nodes
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &BlockId> {
        self.holders.ids()
    }

    pub(super) fn holders(&self, id: &BlockId) -> &[(BlockManagerId, BlockStatus)] {
        self.holders.get(id).map_or(&[], |holders| holders)
    }

    pub(super) fn holders_in(&self, group: BlockGroup) -> BTreeSet<BlockManagerId> {
        let copies = self.holders.ids_in(group).flat_map(|id| self.holders(id));
        copies.map(|(node, _)| node.clone()).collect()
    }

    /// The endpoints of the chosen nodes, and of the chosen lost ones.
    pub(super) fn endpoints(
        &self,
        chosen: impl Fn(&BlockManagerId) -> bool,
    ) -> Vec<(BlockManagerId, Arc<dyn StorageEndpoint>)> {
        let all = self.nodes.iter().map(|(id, node)| (id, &node.endpoint)).chain(&self.lost);
        let chosen = all.filter(|(id, _)| chosen(id));
        chosen.filter_map(|(id, endpoint)| Some((id.clone(), endpoint.upgrade()?))).collect()
    }

    pub(super) fn lost(&self) -> impl Iterator<Item = &BlockManagerId> {
        self.lost.keys()
    }

    /// Like [`remove_node`](Self::remove_node), but keeps the node's endpoint.
    pub(super) fn lose_node(&mut self, node: &BlockManagerId) -> HashSet<BlockId, RandomState> {
        let endpoint = self.nodes.get(node).map(|record| record.endpoint.clone());
        let blocks = self.remove_node(node);
        self.lost.retain(|_, endpoint| endpoint.strong_count() > 0);
        self.lost.extend(endpoint.map(|endpoint| (node.clone(), endpoint)));
        blocks
    }

    pub(super) fn add_node(
        &mut self,
        node: &BlockManagerId,
        max_memory: u64,
        endpoint: Weak<dyn StorageEndpoint>,
    ) {
        self.remove_node(node);
        let (info, blocks) = Default::default();
        let record = NodeRecord { info, max_memory, memory_used: 0, endpoint, blocks };
        self.nodes.insert(node.clone(), record);
    }

    pub(super) fn update_node(&mut self, node: &BlockManagerId, info: NodeInfo) {
        if let Some(record) = self.nodes.get_mut(node) {
            record.info = info;
        }
    }

    /// Gives the blocks that the node held.
    pub(super) fn remove_node(&mut self, node: &BlockManagerId) -> HashSet<BlockId, RandomState> {
        self.lost.remove(node);
        let blocks = self.nodes.remove(node).map(|record| record.blocks).unwrap_or_default();
        for id in &blocks {
            remove_holder(&mut self.holders, id, node);
        }
        blocks
    }

    pub(super) fn update_block(
        &mut self,
        node: &BlockManagerId,
        id: &BlockId,
        status: Option<BlockStatus>,
    ) {
        let Some(record) = self.nodes.get_mut(node) else {
            return;
        };
        if let Some(old) = remove_holder(&mut self.holders, id, node) {
            record.memory_used = record.memory_used.wrapping_sub(old.memory_size);
            record.blocks.remove(id);
        }
        if let Some(new) = status {
            record.memory_used = record.memory_used.wrapping_add(new.memory_size);
            record.blocks.insert(id.clone());
            self.holders.get_or_default(id).push((node.clone(), new));
        }
    }
}

fn remove_holder(
    table: &mut BlockMap<Holders>,
    id: &BlockId,
    node: &BlockManagerId,
) -> Option<BlockStatus> {
    let holders = table.get_mut(id)?;
    let (_, status) = holders.remove(holders.iter().position(|(holder, _)| holder == node)?);
    if holders.is_empty() {
        table.remove(id);
    }
    Some(status)
}
