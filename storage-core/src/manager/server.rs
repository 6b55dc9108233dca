//! Serving a node's blocks to other nodes.

use std::sync::{Arc, Weak};

use tokio::sync::OwnedSemaphorePermit;

use super::block::Block;
use super::node::Node;
use crate::{BlockId, Result, SerializedBlock, StorageError};

/// What a [`BlockTransfer`](crate::BlockTransfer) calls to answer requests for one node's blocks.
/// It does not keep the node running.
#[derive(Clone, Debug)]
pub struct BlockServer {
    node: Weak<Node>,
}

/// A block on its way out. It counts against the node's
/// [`max_uploads`](crate::BlockManagerBuilder::max_uploads) until it is dropped.
#[derive(Debug)]
pub struct Upload {
    /// The bytes to send.
    pub block: SerializedBlock,
    _turn: OwnedSemaphorePermit,
}

impl BlockServer {
    pub(super) fn new(node: &Arc<Node>) -> Self {
        Self { node: Arc::downgrade(node) }
    }

    /// Waits for a turn to upload, and reads the block. `None` if the node does not hold it, which
    /// the master is then told.
    pub async fn serve(&self, id: &BlockId) -> Result<Option<Upload>> {
        let node = self.node.upgrade().ok_or(StorageError::Stopped)?;
        let turn = node.uploads.clone().acquire_owned().await.or(Err(StorageError::Stopped))?;
        let Some(reader) = node.get(id).await? else {
            node.stores.master.update_block(&node.stores.node, id, None);
            // The block may have arrived meanwhile, and its report been overwritten just now.
            node.blocks.inspect(id, Block::report_again);
            return Ok(None);
        };
        Ok(Some(Upload { block: reader.serialized()?, _turn: turn }))
    }
}

#[cfg(test)]
mod tests {
    use crate::StorageLevel;
    use crate::interleavings::node::{Node, id};
    use crate::interleavings::run_once;

    /// Random schedules seldom stall a request at just this point.
    #[test]
    fn a_late_report_of_a_removed_block_does_not_erase_its_successor() {
        run_once(|| {
            let manager = Node::holding(&[StorageLevel::MEMORY_ONLY]);
            manager.node.blocks.inspect(&id(0), |removed| {
                manager.discard_block(&id(0));
                manager.store(0, StorageLevel::MEMORY_ONLY).unwrap();
                removed.report_again();
            });
            manager.assert_settled();
        });
    }
}
