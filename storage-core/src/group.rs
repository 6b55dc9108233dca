//! Blocks that are removed together.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::BlockId;
use crate::sync::RandomState;

/// All the blocks of one owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BlockGroup {
    /// An RDD's partitions.
    Rdd(u32),
    /// A shuffle's output, indexes and checksums.
    Shuffle(u32),
    /// A broadcast's value and pieces.
    Broadcast(u64),
    /// The blocks that a stream was received into.
    Stream(u32),
}

impl BlockId {
    /// The group that this block is removed with.
    pub fn group(&self) -> Option<BlockGroup> {
        match *self {
            Self::Rdd { rdd, .. } => Some(BlockGroup::Rdd(rdd)),
            Self::Shuffle { shuffle, .. }
            | Self::ShuffleBatch { shuffle, .. }
            | Self::ShuffleData { shuffle, .. }
            | Self::ShuffleIndex { shuffle, .. }
            | Self::ShuffleChecksum { shuffle, .. } => Some(BlockGroup::Shuffle(shuffle)),
            Self::Broadcast { broadcast, .. } => Some(BlockGroup::Broadcast(broadcast)),
            Self::Stream { stream, .. } => Some(BlockGroup::Stream(stream)),
            _ => None,
        }
    }
}

/// A map by block id that finds a group's blocks without looking at any others.
pub(crate) struct BlockMap<V> {
    groups: HashMap<Option<BlockGroup>, HashMap<BlockId, V, RandomState>, RandomState>,
}

impl<V> Default for BlockMap<V> {
    fn default() -> Self {
        Self { groups: HashMap::default() }
    }
}

impl<V> BlockMap<V> {
    pub(crate) fn get(&self, id: &BlockId) -> Option<&V> {
        self.groups.get(&id.group())?.get(id)
    }

    pub(crate) fn get_mut(&mut self, id: &BlockId) -> Option<&mut V> {
        self.groups.get_mut(&id.group())?.get_mut(id)
    }

    pub(crate) fn get_or_default(&mut self, id: &BlockId) -> &mut V
    where
        V: Default,
    {
        self.groups.entry(id.group()).or_default().entry(id.clone()).or_default()
    }

    pub(crate) fn insert(&mut self, id: BlockId, value: V) {
        self.groups.entry(id.group()).or_default().insert(id, value);
    }

    pub(crate) fn remove(&mut self, id: &BlockId) {
        if let Some(members) = self.groups.get_mut(&id.group()) {
            members.remove(id);
            if members.is_empty() {
                self.groups.remove(&id.group());
            }
        }
    }

    pub(crate) fn remove_group(&mut self, group: BlockGroup) {
        self.groups.remove(&Some(group));
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &BlockId> {
        self.groups.values().flat_map(HashMap::keys)
    }

    pub(crate) fn ids_in(&self, group: BlockGroup) -> impl Iterator<Item = &BlockId> {
        self.groups.get(&Some(group)).into_iter().flat_map(HashMap::keys)
    }
}
