//! Moving a leaving node's blocks to other nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::replicate::Sent;
use crate::manager::node::Node;
use crate::{BlockGroup, BlockId, BlockManager, BlockManagerId, NodeRole, Result};

/// Which blocks a leaving node moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MigrationSettings {
    /// `spark.storage.decommission.rddBlocks.enabled`, which covers stream blocks too. On by
    /// default.
    pub rdd_blocks: bool,
    /// `spark.storage.decommission.shuffleBlocks.enabled`. On by default.
    pub shuffle_blocks: bool,
    /// `spark.storage.decommission.maxReplicationFailuresPerBlock`: the peers that may refuse a
    /// block before it is left where it is. The default is 3.
    pub max_failures_per_block: usize,
}

impl Default for MigrationSettings {
    fn default() -> Self {
        Self { rdd_blocks: true, shuffle_blocks: true, max_failures_per_block: 3 }
    }
}

/// What became of a leaving node's blocks. Broadcast and temporary blocks are not listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decommissioned {
    /// The blocks that are safe, and a node that now holds each.
    pub moved: BTreeMap<BlockId, BlockManagerId>,
    /// The blocks that no other node holds, and so go with this one.
    pub lost: BTreeSet<BlockId>,
    /// Whether some of the lost were offered and refused, so that another try might save them.
    pub is_worth_retrying: bool,
}

impl BlockManager {
    /// [Starts leaving](Self::start_leaving), and offers each partition, stream block, shuffle
    /// block and task result to the executors that lack it, and then to a fallback node.
    ///
    /// A partition or stream block that has moved is discarded here. Calling this again tries the
    /// rest again.
    pub async fn migrate(&self, settings: &MigrationSettings) -> Decommissioned {
        let node = &*self.node;
        node.start_leaving();
        node.peers.forget();
        let mut migration =
            Migration { node, settings, failed_shuffles: Vec::new(), report: Default::default() };
        for blocks in in_units(node.blocks.ids(|_| true)) {
            if let Err(error) = migration.migrate(&blocks).await {
                tracing::warn!("a block stays on this leaving node: {error}");
            }
            let Decommissioned { moved, lost, .. } = &mut migration.report;
            let stays = |id: &BlockId| !moved.contains_key(id) && node.status(id).is_some();
            lost.extend(blocks.into_iter().filter(stays));
        }
        migration.report
    }
}

/// The blocks worth moving. Those of one map output go together.
fn in_units(ids: Vec<BlockId>) -> impl Iterator<Item = Vec<BlockId>> {
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for id in ids {
        let unit = match id {
            BlockId::ShuffleData { shuffle, map, reduce }
            | BlockId::ShuffleIndex { shuffle, map, reduce }
            | BlockId::ShuffleChecksum { shuffle, map, reduce } => {
                BlockId::Shuffle { shuffle, map, reduce }
            }
            BlockId::Rdd { .. }
            | BlockId::Stream { .. }
            | BlockId::Shuffle { .. }
            | BlockId::ShuffleBatch { .. }
            | BlockId::TaskResult { .. } => id.clone(),
            _ => continue,
        };
        units.entry(unit).or_default().push(id);
    }
    units.into_values()
}

struct Migration<'a> {
    node: &'a Node,
    settings: &'a MigrationSettings,
    /// The peers that have refused shuffle output, which are offered no more of it.
    failed_shuffles: Vec<BlockManagerId>,
    report: Decommissioned,
}

impl Migration<'_> {
    async fn migrate(&mut self, blocks: &[BlockId]) -> Result<()> {
        let Some(first) = blocks.first() else {
            return Ok(());
        };
        let (is_enabled, is_shuffle) = match first.group() {
            Some(BlockGroup::Shuffle(_)) => (self.settings.shuffle_blocks, true),
            Some(_) => (self.settings.rdd_blocks, false),
            None => (true, false),
        };
        if is_enabled && let Some(holder) = self.place(first, blocks, is_shuffle).await? {
            for id in blocks.iter().filter(|id| self.node.status(id).is_some()) {
                self.report.moved.insert(id.clone(), holder.clone());
                // Readers of shuffle output ask its first holder before they ask the master.
                if !is_shuffle {
                    self.node.discard(id);
                }
            }
        }
        Ok(())
    }

    /// Finds the blocks a node that stays.
    async fn place(
        &mut self,
        first: &BlockId,
        blocks: &[BlockId],
        is_shuffle: bool,
    ) -> Result<Option<BlockManagerId>> {
        let holders = self.node.stores.master.locations(first).await?;
        let mut was_refused = false;
        for role in [NodeRole::Executor, NodeRole::Fallback] {
            let peers = self.node.peers_for(first, role).await?.into_iter().map(|peer| peer.id);
            let (holding, lacking): (Vec<_>, _) = peers.partition(|peer| holders.contains(peer));
            // A partition keeps its number of copies, whereas one is enough of shuffle output.
            let order = if is_shuffle { [holding, lacking] } else { [lacking, holding] };
            let mut failures = 0;
            for peer in order.concat() {
                let is_shunned = failures > self.settings.max_failures_per_block
                    || (is_shuffle && self.failed_shuffles.contains(&peer));
                if is_shunned && !holders.contains(&peer) {
                    was_refused = true;
                } else if self.copy_all(&peer, blocks).await? {
                    return Ok(Some(peer));
                } else {
                    (failures, was_refused) = (failures + 1, true);
                    self.failed_shuffles.extend(is_shuffle.then_some(peer));
                    self.node.peers.forget();
                }
            }
        }
        self.report.is_worth_retrying |= was_refused;
        Ok(None)
    }

    /// A block that was deleted meanwhile is skipped.
    async fn copy_all(&self, peer: &BlockManagerId, blocks: &[BlockId]) -> Result<bool> {
        for id in blocks {
            if let Sent::Refused = self.node.copy_to(peer, id).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
