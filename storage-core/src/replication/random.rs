//! The default replication policy.

use twox_hash::XxHash3_64;

use crate::{BlockId, NodeInfo, Peer, ReplicationPolicy};

/// Spreads copies evenly by rendezvous hashing, so a peer that comes or goes does not reorder the
/// others. Peers on the sender's own host come last, since they would be lost with it.
#[derive(Clone, Copy, Debug, Default)]
pub struct RandomReplication;

impl ReplicationPolicy for RandomReplication {
    fn prioritize(&self, block: &BlockId, sender: &NodeInfo, peers: &mut [Peer]) {
        let seed = XxHash3_64::oneshot(block.to_string().as_bytes());
        peers.sort_by_cached_key(|peer| {
            (peer.info.host == sender.host, XxHash3_64::oneshot_with_seed(seed, &peer.id.0))
        });
    }
}
