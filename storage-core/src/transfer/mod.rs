//! The plug-in that carries blocks between nodes.

mod in_process;

use async_trait::async_trait;
use bytes::Bytes;

use crate::{BlockId, BlockManagerId, BlockServer, Result};
pub use in_process::InProcessTransfer;

/// A block as it travels: the sections of each of its chunks.
pub type SerializedBlock = Vec<Vec<Bytes>>;

/// Fetches blocks from other nodes. [`InProcessTransfer`] reaches those in the same process.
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
}
