//! What a node knows of its place among the others.

use std::sync::Arc;
use std::time::Instant;

use crate::manager::node::Node;
use crate::sync::Mutex;
use crate::{BlockId, NodeInfo, NodeRole, Peer, ReplicationPolicy, ReplicationSettings, Result};

pub(in crate::manager) struct Peers {
    /// As the node was built. It does not show that the node is leaving.
    pub(in crate::manager) here: NodeInfo,
    pub(in crate::manager) settings: ReplicationSettings,
    policy: Arc<dyn ReplicationPolicy>,
    cached: Mutex<Option<(Instant, Arc<[Peer]>)>>,
}

impl Peers {
    pub(in crate::manager) fn new(
        here: NodeInfo,
        settings: ReplicationSettings,
        policy: Arc<dyn ReplicationPolicy>,
    ) -> Self {
        Self { here, settings, policy, cached: Mutex::default() }
    }

    pub(super) fn forget(&self) {
        *self.cached.lock() = None;
    }

    fn recent(&self) -> Option<Arc<[Peer]>> {
        let (read_at, peers) = self.cached.lock().clone()?;
        (read_at.elapsed() < self.settings.cached_peers_ttl).then_some(peers)
    }
}

impl Node {
    /// The other nodes in this role, in the order in which they should be offered the block.
    pub(super) async fn peers_for(&self, id: &BlockId, role: NodeRole) -> Result<Vec<Peer>> {
        let all = match self.peers.recent() {
            Some(peers) => peers,
            None => self.read_peers().await?,
        };
        let mut peers: Vec<_> = all.iter().filter(|peer| peer.info.role == role).cloned().collect();
        self.peers.policy.prioritize(id, &self.peers.here, &mut peers);
        Ok(peers)
    }

    async fn read_peers(&self) -> Result<Arc<[Peer]>> {
        let mut nodes = self.stores.master.nodes().await?;
        // A node that the master does not know has no peers.
        if nodes.remove(&self.stores.node).is_none() {
            return Ok([].into());
        }
        let peers: Arc<[_]> = nodes.into_iter().map(|(id, info)| Peer { id, info }).collect();
        *self.peers.cached.lock() = Some((Instant::now(), peers.clone()));
        Ok(peers)
    }
}
