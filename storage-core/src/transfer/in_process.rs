//! The default block transfer.

use std::collections::HashMap;

use async_trait::async_trait;

use crate::sync::Mutex;
use crate::{
    BlockId, BlockManagerId, BlockPart, BlockServer, BlockTransfer, Result, SerializedBlock,
    Shipment, StorageError,
};

/// Hands blocks between the block managers that share it.
#[derive(Debug, Default)]
pub struct InProcessTransfer {
    servers: Mutex<HashMap<BlockManagerId, BlockServer>>,
}

impl InProcessTransfer {
    fn server(&self, node: &BlockManagerId) -> Result<BlockServer> {
        let server = self.servers.lock().get(node).cloned();
        server.ok_or_else(|| StorageError::UnknownNode(node.clone()))
    }
}

#[async_trait]
impl BlockTransfer for InProcessTransfer {
    fn register(&self, node: &BlockManagerId, server: BlockServer) {
        self.servers.lock().insert(node.clone(), server);
    }

    fn unregister(&self, node: &BlockManagerId) {
        self.servers.lock().remove(node);
    }

    async fn fetch(&self, node: &BlockManagerId, id: &BlockId) -> Result<Option<SerializedBlock>> {
        Ok(self.server(node)?.serve(id).await?.map(|upload| upload.block))
    }

    async fn stream(&self, node: &BlockManagerId, part: &BlockPart) -> Result<Option<Shipment>> {
        self.server(node)?.stream(part).await
    }

    async fn send(&self, node: &BlockManagerId, shipment: Shipment) -> Result<bool> {
        self.server(node)?.receive(shipment).await
    }
}
