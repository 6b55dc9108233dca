//! Serving a node's blocks to other nodes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use futures::{StreamExt, stream};
use tokio::sync::OwnedSemaphorePermit;

use crate::manager::block::Block;
use crate::manager::node::Node;
use crate::{
    BlockId, BlockPart, BlockReader, Result, SerializedBlock, SerializedChunk, Shipment,
    ShipmentHeader, StorageError,
};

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
    pub(in crate::manager) fn new(node: &Arc<Node>) -> Self {
        Self { node: Arc::downgrade(node) }
    }

    /// Waits for a turn to upload, and reads the whole block. `None` as for
    /// [`stream`](Self::stream).
    pub async fn serve(&self, id: &BlockId) -> Result<Option<Upload>> {
        let node = self.node()?;
        let turn = node.upload_turn().await?;
        let Some(shipment) = node.answer(&BlockPart::whole(id.clone()), None, None).await? else {
            return Ok(None);
        };
        Ok(Some(Upload { block: shipment.into_block().await?, _turn: turn }))
    }

    /// Opens part of a block, to be read as the shipment is polled. `None` if its codec cannot
    /// encode it, or if the node does not hold it, which the master is then told.
    ///
    /// Only broadcast pieces wait for a turn: readers of other blocks may be slow or nested, and
    /// would wait for each other.
    pub async fn stream(&self, part: &BlockPart) -> Result<Option<Shipment>> {
        self.stream_to(part, None).await
    }

    /// Like [`stream`](Self::stream), but a reader whose `host` is this node's is told where a block
    /// on disk is, and sent none of it.
    pub async fn stream_to(
        &self,
        part: &BlockPart,
        host: Option<&str>,
    ) -> Result<Option<Shipment>> {
        let node = self.node()?;
        let turn = match part.id {
            BlockId::Broadcast { .. } => Some(node.upload_turn().await?),
            _ => None,
        };
        node.answer(part, host, turn).await
    }

    /// Stores and reports a copy of another node's block, unless it has one. False if there is no
    /// room, or if a task here is writing the block and may yet abandon it.
    pub async fn receive(&self, shipment: Shipment) -> Result<bool> {
        self.node()?.receive(shipment).await
    }

    fn node(&self) -> Result<Arc<Node>> {
        self.node.upgrade().ok_or(StorageError::Stopped)
    }
}

impl Node {
    /// The first chunk is read at once, so that a block that cannot be encoded is never begun.
    pub(super) fn ship(
        &self,
        reader: Arc<BlockReader>,
        part: &BlockPart,
        turn: Option<OwnedSemaphorePermit>,
    ) -> Result<Shipment> {
        let indexes = part.chunk_indexes(reader.len());
        let header = reader.header(indexes.len());
        let (part, served) = (part.clone(), self.bytes_served.clone());
        let mut chunks = indexes.into_iter().map(move |index| {
            let _held_to_the_end = &turn;
            let sections = reader.sections(index, part.wanted())?;
            served.fetch_add(sections.iter().flatten().map(|s| s.len() as u64).sum(), Relaxed);
            Ok(SerializedChunk::new(sections))
        });
        let first = chunks.next().transpose()?.map(Ok);
        Ok(Shipment { header, chunks: stream::iter(first.into_iter().chain(chunks)).boxed() })
    }

    async fn upload_turn(&self) -> Result<OwnedSemaphorePermit> {
        self.uploads.clone().acquire_owned().await.or(Err(StorageError::Stopped))
    }

    async fn answer(
        &self,
        part: &BlockPart,
        host: Option<&str>,
        turn: Option<OwnedSemaphorePermit>,
    ) -> Result<Option<Shipment>> {
        self.ensure_running()?;
        // A block that is being written is not waited for: its writer may be waiting for the asker.
        let reader = match self.status(&part.id) {
            Some(_) => self.open_in_place(&part.id).await?,
            None => None,
        };
        let Some(reader) = reader else {
            self.stores.master.update_block(&self.stores.node, &part.id, None);
            // The block may have arrived meanwhile, and its report been overwritten just now.
            self.blocks.inspect(&part.id, Block::report_again);
            return Ok(None);
        };
        if host == Some(&self.peers.here.host)
            && let file @ Some(_) = reader.host_file()
        {
            let chunks = part.chunk_indexes(reader.len()).len();
            let header = ShipmentHeader { file, ..reader.header(chunks) };
            return Ok(Some(Shipment { header, chunks: stream::empty().boxed() }));
        }
        match self.ship(reader.into(), part, turn) {
            Err(StorageError::Encode(..)) => Ok(None),
            shipment => shipment.map(Some),
        }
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
