//! Answering other processes' calls for blocks.

use std::sync::Arc;

use async_trait::async_trait;
use charcloth_storage_core::{
    BlockManagerId, BlockPart, BlockServer, ShipmentHeader, StorageError,
};

use super::NetworkTransfer;
use super::shipping::{pack, unpack};
use crate::grpc::{Encoded, Incoming, Method, Outgoing, Routes};
use crate::runtime::Task;
use crate::{NetworkError, Result};

#[async_trait]
impl Routes for NetworkTransfer {
    async fn answer(self: Arc<Self>, method: Method, request: Incoming) -> Result<Outgoing> {
        let storage = self.runtimes.storage.clone();
        match method {
            Method::Fetch => Task::spawn(&storage, self.answer_fetch(request)).await?,
            Method::Store => Task::spawn(&storage, self.answer_store(request)).await?,
            Method::Hello | Method::Session => {
                Err(NetworkError::Remote("this is an executor's port, not the driver's".into()))
            }
        }
    }
}

impl NetworkTransfer {
    async fn answer_fetch(self: Arc<Self>, mut request: Incoming) -> Result<Outgoing> {
        let (node, part, host): (_, BlockPart, Option<String>) =
            request.expect(self.rules.max_message_size).await?.head;
        // A request that is dropped before its end would be reset, at the cost of more frames.
        request.next::<()>(0).await?;
        let Some(shipment) = self.addressee(node)?.stream_to(&part, host.as_deref()).await? else {
            return Ok(Encoded::head(&None::<ShipmentHeader>)?.alone());
        };
        let start = Encoded::head(&Some(shipment.header))?;
        Ok(pack(start, shipment.chunks, self.runtimes.storage.clone()).await)
    }

    async fn answer_store(self: Arc<Self>, mut request: Incoming) -> Result<Outgoing> {
        let (node, header) = request.expect(self.rules.max_message_size).await?.head;
        let is_stored = self.addressee(node)?.receive(unpack(header, request)).await?;
        self.directory.flush().await?;
        Ok(Encoded::head(&is_stored)?.alone())
    }

    /// A call names its node, because another may have taken over the port.
    fn addressee(&self, node: BlockManagerId) -> Result<BlockServer> {
        Ok(self.local_server(&node).ok_or(StorageError::UnknownNode(node))?)
    }
}
