//! Who holds what, found both by block and by node.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Weak};

use super::index::{Index, Seat};
use crate::sync::RandomState;
use crate::{BlockGroup, BlockId, BlockManagerId, BlockStatus, NodeInfo, StorageEndpoint};

#[derive(Default)]
pub(super) struct Table {
    seats: BTreeMap<BlockManagerId, Seat>,
    /// By seat. That of a node that has gone is given to the next.
    nodes: Vec<Option<NodeRecord>>,
    index: Index,
    /// Nodes that were lost, for as long as their endpoints live.
    lost: BTreeMap<BlockManagerId, Weak<dyn StorageEndpoint>>,
}

pub(super) struct NodeRecord {
    pub(super) id: BlockManagerId,
    pub(super) info: NodeInfo,
    pub(super) max_memory: u64,
    pub(super) memory_used: u64,
    pub(super) endpoint: Weak<dyn StorageEndpoint>,
    pub(super) blocks: HashSet<BlockId, RandomState>,
}

impl Table {
    pub(super) fn nodes(&self) -> impl Iterator<Item = &NodeRecord> {
        self.nodes.iter().flatten()
    }

    pub(super) fn node(&self, id: &BlockManagerId) -> Option<&NodeRecord> {
        self.seated(*self.seats.get(id)?)
    }

    pub(super) fn lost(&self) -> impl Iterator<Item = &BlockManagerId> {
        self.lost.keys()
    }

    pub(super) fn holders(
        &self,
        id: &BlockId,
    ) -> impl Iterator<Item = (&NodeRecord, &BlockStatus)> + use<'_> {
        self.index.copies(id).filter_map(|(seat, status)| Some((self.seated(seat)?, status)))
    }

    pub(super) fn holders_in(&self, group: BlockGroup) -> BTreeSet<BlockManagerId> {
        let seats = self.index.seats_in(group).into_iter();
        seats.filter_map(|seat| Some(self.seated(seat)?.id.clone())).collect()
    }

    /// The endpoints of the chosen nodes, lost ones included.
    pub(super) fn endpoints(
        &self,
        chosen: impl Fn(&BlockManagerId) -> bool,
    ) -> Vec<(BlockManagerId, Arc<dyn StorageEndpoint>)> {
        let all = self.nodes().map(|node| (&node.id, &node.endpoint)).chain(&self.lost);
        let chosen = all.filter(|(id, _)| chosen(id));
        chosen.filter_map(|(id, endpoint)| Some((id.clone(), endpoint.upgrade()?))).collect()
    }

    pub(super) fn add_node(
        &mut self,
        node: &BlockManagerId,
        max_memory: u64,
        endpoint: Weak<dyn StorageEndpoint>,
    ) {
        self.remove_node(node);
        let seat = self.nodes.iter().position(Option::is_none).unwrap_or_else(|| {
            self.nodes.push(None);
            self.nodes.len() - 1
        });
        let (id, (info, memory_used, blocks)) = (node.clone(), Default::default());
        self.nodes[seat] = Some(NodeRecord { id, info, max_memory, memory_used, endpoint, blocks });
        self.seats.insert(node.clone(), seat as Seat);
    }

    pub(super) fn update_node(&mut self, node: &BlockManagerId, info: NodeInfo) {
        if let Some(&seat) = self.seats.get(node)
            && let Some(record) = &mut self.nodes[seat as usize]
        {
            record.info = info;
        }
    }

    pub(super) fn remove_node(&mut self, node: &BlockManagerId) -> Option<NodeRecord> {
        self.lost.remove(node);
        let seat = self.seats.remove(node)?;
        let record = self.nodes[seat as usize].take()?;
        for id in &record.blocks {
            self.index.remove(id, seat);
        }
        Some(record)
    }

    /// Like [`remove_node`](Self::remove_node), but keeps the node's endpoint.
    pub(super) fn lose_node(&mut self, node: &BlockManagerId) -> Option<NodeRecord> {
        self.node(node)?;
        let record = self.remove_node(node)?;
        self.lost.retain(|_, endpoint| endpoint.strong_count() > 0);
        self.lost.insert(node.clone(), record.endpoint.clone());
        Some(record)
    }

    pub(super) fn update_block(
        &mut self,
        node: &BlockManagerId,
        id: &BlockId,
        status: Option<BlockStatus>,
    ) {
        if let Some(&seat) = self.seats.get(node)
            && let Some(record) = &mut self.nodes[seat as usize]
        {
            let old = if let Some(status) = status {
                record.blocks.insert(id.clone());
                self.index.insert(id, seat, status)
            } else {
                record.blocks.remove(id);
                self.index.remove(id, seat)
            };
            let [old, new] = [old, status].map(|status| status.map_or(0, |s| s.memory_size));
            record.memory_used = record.memory_used.wrapping_sub(old).wrapping_add(new);
        }
    }

    fn seated(&self, seat: Seat) -> Option<&NodeRecord> {
        self.nodes.get(seat as usize)?.as_ref()
    }
}
