//! The plug-in that carries blocks between nodes.

mod host_file;
mod in_process;
mod shipment;

use async_trait::async_trait;
use bytes::Bytes;

use crate::{BlockId, BlockManagerId, BlockServer, Result, StorageError};
pub(crate) use host_file::HostFile;
pub use in_process::InProcessTransfer;
pub(crate) use shipment::Origin;
pub use shipment::{BlockPart, SerializedChunk, Shipment, ShipmentHeader};

/// A whole block: the sections of each of its chunks.
pub type SerializedBlock = Vec<Vec<Bytes>>;

/// Carries blocks between nodes. [`InProcessTransfer`] reaches those in the same process.
///
/// A fetch may be polled outside any runtime, while its caller's thread is blocked. A transfer
/// that needs a runtime therefore brings its own.
#[async_trait]
pub trait BlockTransfer: Send + Sync {
    /// A node has started, and `server` answers the requests for its blocks.
    fn register(&self, node: &BlockManagerId, server: BlockServer);

    /// A node has stopped. This is called from `Drop`, so it must not wait.
    fn unregister(&self, node: &BlockManagerId);

    /// Asks `node` for a block. `None` if it does not hold it, and an error if it has stopped.
    async fn fetch(&self, node: &BlockManagerId, id: &BlockId) -> Result<Option<SerializedBlock>>;

    /// Like [`fetch`](Self::fetch), but carries what `node`'s [`BlockServer::stream`] gives.
    ///
    /// The default fetches the whole block, and leaves out what was not asked for.
    async fn stream(&self, node: &BlockManagerId, part: &BlockPart) -> Result<Option<Shipment>> {
        let block = self.fetch(node, &part.id).await?;
        block.map(|block| Shipment::from_block(&block, part)).transpose()
    }

    /// Like [`stream`](Self::stream), but carries what [`BlockServer::stream_to`] gives, so that a
    /// reader on `node`'s own `host` opens a block's file itself.
    ///
    /// The default always carries the bytes.
    async fn stream_to(
        &self,
        node: &BlockManagerId,
        part: &BlockPart,
        _host: Option<&str>,
    ) -> Result<Option<Shipment>> {
        self.stream(node, part).await
    }

    /// Hands a block to `node`'s [`BlockServer::receive`], and gives its answer once the master
    /// knows of the copy.
    ///
    /// The default is an error, so that every block stays on the node that computed it.
    async fn send(&self, _node: &BlockManagerId, _shipment: Shipment) -> Result<bool> {
        Err(StorageError::InvalidSettings("the block transfer does not implement `send`"))
    }
}
