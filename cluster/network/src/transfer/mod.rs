//! Blocks between processes. They go straight from node to node, each pair over one connection.

mod service;
mod shipping;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use charcloth_storage_core::{
    BlockId, BlockManagerId, BlockPart, BlockServer, BlockTransfer, Result as StorageResult,
    SerializedBlock, Shipment, StorageError,
};
use parking_lot::Mutex;

use crate::grpc::{Client, Credentials, Encoded, Incoming, Method, Outgoing};
use crate::runtime::{Runtimes, Task};
use crate::settings::Rules;
use crate::{NetworkError, Result};
use shipping::{pack, unpack};

/// What a transfer needs of the master's process.
#[async_trait]
pub(crate) trait Directory: Send + Sync {
    /// Where a node listens, if it is a member.
    async fn address(&self, node: &BlockManagerId) -> Result<Option<String>>;

    /// Waits until the master has heard this process's reports so far.
    async fn flush(&self) -> Result<()>;
}

pub(crate) struct NetworkTransfer {
    directory: Arc<dyn Directory>,
    credentials: Arc<Credentials>,
    rules: Rules,
    runtimes: Runtimes,
    local: Mutex<HashMap<BlockManagerId, BlockServer>>,
    clients: Mutex<HashMap<BlockManagerId, Client>>,
}

impl NetworkTransfer {
    pub(crate) fn new(
        directory: Arc<dyn Directory>,
        credentials: Arc<Credentials>,
        rules: Rules,
        runtimes: Runtimes,
    ) -> Arc<Self> {
        let (local, clients) = Default::default();
        Arc::new(Self { directory, credentials, rules, runtimes, local, clients })
    }

    fn local_server(&self, node: &BlockManagerId) -> Option<BlockServer> {
        self.local.lock().get(node).cloned()
    }

    async fn call(
        &self,
        node: &BlockManagerId,
        method: Method,
        sent: Outgoing,
    ) -> Result<Incoming> {
        let reply = self.client(node).await?.call(method, sent).await;
        if let Err(NetworkError::Connection(_)) = reply {
            // The next call asks the driver first, which may know that the node has gone.
            self.clients.lock().remove(node);
        }
        reply
    }

    async fn client(&self, node: &BlockManagerId) -> Result<Client> {
        if let Some(client) = self.clients.lock().get(node) {
            return Ok(client.clone());
        }
        let address = self.directory.address(node).await?;
        let address = address.ok_or_else(|| StorageError::UnknownNode(node.clone()))?;
        let client = Client::new(&address, &self.credentials, &self.rules, &self.runtimes.io)?;
        Ok(self.clients.lock().entry(node.clone()).or_insert(client).clone())
    }
}

#[async_trait]
impl BlockTransfer for NetworkTransfer {
    fn register(&self, node: &BlockManagerId, server: BlockServer) {
        self.local.lock().insert(node.clone(), server);
    }

    fn unregister(&self, node: &BlockManagerId) {
        self.local.lock().remove(node);
    }

    async fn fetch(
        &self,
        node: &BlockManagerId,
        id: &BlockId,
    ) -> StorageResult<Option<SerializedBlock>> {
        match self.stream(node, &BlockPart::whole(id.clone())).await? {
            Some(shipment) => shipment.into_block().await.map(Some),
            None => Ok(None),
        }
    }

    async fn stream(
        &self,
        node: &BlockManagerId,
        part: &BlockPart,
    ) -> StorageResult<Option<Shipment>> {
        self.stream_to(node, part, None).await
    }

    async fn stream_to(
        &self,
        node: &BlockManagerId,
        part: &BlockPart,
        host: Option<&str>,
    ) -> StorageResult<Option<Shipment>> {
        if let Some(server) = self.local_server(node) {
            return server.stream(part).await;
        }
        let mut reply =
            self.call(node, Method::Fetch, Encoded::head(&(node, part, host))?.alone()).await?;
        let header: Option<_> = reply.expect(self.rules.max_message_size).await?.head;
        Ok(header.map(|header| unpack(header, reply)))
    }

    async fn send(&self, node: &BlockManagerId, shipment: Shipment) -> StorageResult<bool> {
        if let Some(server) = self.local_server(node) {
            return server.receive(shipment).await;
        }
        let (start, storage) = (Encoded::head(&(node, shipment.header))?, &self.runtimes.storage);
        let sent = Task::spawn(storage, pack(start, shipment.chunks, storage.clone())).await?;
        let mut reply = self.call(node, Method::Store, sent).await?;
        Ok(reply.expect(self.rules.max_message_size).await?.head)
    }
}
