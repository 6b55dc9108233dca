//! Keeping further copies of a block on other nodes.

use std::sync::Arc;

use crate::manager::node::Node;
use crate::{
    BlockId, BlockManager, BlockManagerId, BlockPart, BlockReader, NodeRole, Result, StorageError,
};

impl BlockManager {
    /// Copies a finished block to peers until it has as many copies as its level asks for. With too
    /// few peers, or too many failures, it warns and keeps fewer.
    ///
    /// It needs no runtime, and the caller may be reading the block.
    pub async fn replicate(&self, id: &BlockId) {
        self.node.replicate(id).await;
    }
}

impl Node {
    pub(in crate::manager) async fn replicate(&self, id: &BlockId) {
        let wanted = self.status(id).map_or(0, |status| status.level.replication().into());
        if wanted > 1 {
            match self.add_copies(id, wanted).await {
                Ok(true) => {}
                Ok(false) => self.replication_warning.call_once(|| {
                    tracing::warn!(
                        "{id} asks for {wanted} copies, but too few peers took one; it and blocks \
                         like it are kept with fewer"
                    );
                }),
                Err(error) => tracing::warn!("cannot replicate {id}: {error}"),
            }
        }
    }

    pub(in crate::manager) async fn replicate_again(&self, ids: &[BlockId]) {
        self.peers.forget();
        if self.peers.settings.proactive {
            for id in ids {
                self.replicate(id).await;
            }
        }
    }

    /// False if the block is left with fewer than `wanted`.
    async fn add_copies(&self, id: &BlockId, wanted: usize) -> Result<bool> {
        let mut holders = self.stores.master.locations(id).await?;
        let mut failed = Vec::new();
        let mut is_fresh = false;
        while failed.len() <= self.peers.settings.max_failures {
            let mut peers = self.peers_for(id, NodeRole::Executor).await?;
            if 1 + peers.iter().filter(|peer| holders.contains(&peer.id)).count() >= wanted {
                return Ok(true);
            }
            peers.retain(|peer| !holders.contains(&peer.id) && !failed.contains(&peer.id));
            match peers.into_iter().next() {
                None if is_fresh => break,
                // A peer may have joined since the list was read.
                None => {}
                Some(peer) => match self.copy_to(&peer.id, id).await? {
                    Sent::Gone => return Ok(true),
                    Sent::Refused => failed.push(peer.id),
                    Sent::Stored => {
                        holders.push(peer.id);
                        continue;
                    }
                },
            }
            self.peers.forget();
            is_fresh = true;
        }
        Ok(false)
    }

    /// An error is this node's own, so another peer would do no better.
    pub(super) async fn copy_to(&self, peer: &BlockManagerId, id: &BlockId) -> Result<Sent> {
        let reader = self.open_in_place(id).await?.filter(|reader| !reader.is_unwanted());
        let Some(reader) = reader.map(Arc::new) else {
            return Ok(Sent::Gone);
        };
        let shipment = self.ship(reader.clone(), &BlockPart::whole(id.clone()), None)?;
        let outcome = self.transfer.send(peer, shipment).await;
        if reader.is_unwanted() {
            return self.recall(&reader).await.map(|()| Sent::Gone);
        }
        match &outcome {
            Ok(true) => return Ok(Sent::Stored),
            Ok(false) | Err(StorageError::Leaving) => {}
            Err(error) => tracing::warn!("cannot copy {id} to {peer}: {error}"),
        }
        Ok(Sent::Refused)
    }

    /// Removes the copies of a block that was discarded while one was on its way.
    async fn recall(&self, reader: &BlockReader) -> Result<()> {
        // Or the removal would wait for this node's readers, and the caller may be one.
        reader.forget();
        self.stores.master.remove_block(reader.id()).await
    }
}

pub(super) enum Sent {
    Stored,
    Refused,
    /// This node no longer holds the block.
    Gone,
}
