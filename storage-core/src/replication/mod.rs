//! Where a block's further copies go.

mod random;

use std::time::Duration;

use crate::{BlockId, BlockManagerId, NodeInfo};
pub use random::RandomReplication;

/// A node that could take a copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    /// Its name.
    pub id: BlockManagerId,
    /// Where it runs.
    pub info: NodeInfo,
}

/// Chooses the nodes that take a block's replicas, or the block itself when its node leaves.
pub trait ReplicationPolicy: Send + Sync {
    /// Puts `peers` in the order in which `sender` should try them. The order must depend on the
    /// block and on which peers there are, but not on the order that they came in.
    fn prioritize(&self, block: &BlockId, sender: &NodeInfo, peers: &mut [Peer]);
}

/// How a node keeps copies on other nodes, and reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplicationSettings {
    /// `spark.storage.maxReplicationFailures`: the failed uploads that one block tolerates. The
    /// default is 1.
    pub max_failures: usize,
    /// `spark.storage.cachedPeersTtl`: how long the list of peers is reused. The default is 60 s.
    pub cached_peers_ttl: Duration,
    /// `spark.storage.replication.proactive`: whether this node restores the copies that a lost
    /// node held. On by default.
    pub proactive: bool,
    /// `spark.block.failures.beforeLocationRefresh`: the failed fetches after which a block's
    /// locations are read again. The default is 5.
    pub failures_before_location_refresh: usize,
}

impl Default for ReplicationSettings {
    fn default() -> Self {
        Self {
            max_failures: 1,
            cached_peers_ttl: Duration::from_secs(60),
            proactive: true,
            failures_before_location_refresh: 5,
        }
    }
}
