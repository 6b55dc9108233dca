//! Taking a copy of another node's block.

use std::sync::Arc;

use futures::TryStreamExt;

use crate::manager::block::Block;
use crate::manager::node::Node;
use crate::memory::HeldChunk;
use crate::{BlockWriter, NodeRole, Result, Shipment, ShipmentHeader, StorageError};

impl Node {
    pub(super) async fn receive(self: Arc<Self>, shipment: Shipment) -> Result<bool> {
        let ShipmentHeader { id, level, origin, .. } = shipment.header.clone();
        let level = match self.peers.here.role {
            NodeRole::Fallback => level.narrowed(false, true),
            _ => level,
        };
        self.accept(level)?;
        let mut block = Block::new(id.clone(), level, None, true, self.stores.clone());
        block.origin = origin.into();
        // Never waiting is what lets two nodes send each other the same block.
        let Some(block) = self.blocks.try_create(&id, block) else {
            return Ok(self.status(&id).is_some());
        };
        if self.is_leaving() {
            return Err(StorageError::Leaving);
        }
        let mut writer = BlockWriter::new(self.clone(), block)?;
        let mut chunks = shipment.verified();
        while let Some(sections) = chunks.try_next().await? {
            if !writer.push_held(HeldChunk::Sections(sections.into_iter().flatten().collect()))? {
                return Ok(false);
            }
        }
        Ok(writer.finish()?.is_some())
    }
}
