//! The default block transfer.

use std::collections::HashMap;

use async_trait::async_trait;

use crate::sync::Mutex;
use crate::{
    BlockId, BlockManagerId, BlockServer, BlockTransfer, Result, SerializedBlock, StorageError,
};

/// Hands blocks between the block managers that share it.
#[derive(Debug, Default)]
pub struct InProcessTransfer {
    servers: Mutex<HashMap<BlockManagerId, BlockServer>>,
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
        let server = self.servers.lock().get(node).cloned();
        let server = server.ok_or_else(|| StorageError::UnknownNode(node.clone()))?;
        Ok(server.serve(id).await?.map(|upload| upload.block))
    }
}
