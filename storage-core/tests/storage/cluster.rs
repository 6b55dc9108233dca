//! Nodes in one process, joined by a transfer that tests can watch and interfere with.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use charcloth_storage_core::*;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;

use crate::support::*;

type Tamper = fn(Shipment) -> Shipment;

#[derive(Default)]
pub struct Wire {
    inner: InProcessTransfer,
    calls: Mutex<Vec<BlockManagerId>>,
    faults: Mutex<Vec<(BlockManagerId, Tamper)>>,
    before_call: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Wire {
    /// Who was asked for a block or offered one, since this was last called.
    pub fn take_calls(&self) -> Vec<BlockManagerId> {
        std::mem::take(&mut self.calls.lock())
    }

    /// Changes every shipment from or to `node`.
    pub fn tamper(&self, node: &Node, tamper: Tamper) {
        self.faults.lock().push((node.id().clone(), tamper));
    }

    pub fn before_next_call(&self, action: impl FnOnce() + Send + 'static) {
        *self.before_call.lock() = Some(Box::new(action));
    }

    fn begin_call(&self, node: &BlockManagerId) {
        self.calls.lock().push(node.clone());
        let action = self.before_call.lock().take();
        action.into_iter().for_each(|action| action());
    }

    fn carry(&self, node: &BlockManagerId, shipment: Shipment) -> Shipment {
        let faults = self.faults.lock();
        let faults = faults.iter().filter(|(faulty, _)| faulty == node);
        faults.fold(shipment, |shipment, (_, tamper)| tamper(shipment))
    }
}

#[async_trait]
impl BlockTransfer for Wire {
    fn register(&self, node: &BlockManagerId, server: BlockServer) {
        self.inner.register(node, server);
    }

    fn unregister(&self, node: &BlockManagerId) {
        self.inner.unregister(node);
    }

    async fn fetch(&self, node: &BlockManagerId, id: &BlockId) -> Result<Option<SerializedBlock>> {
        self.inner.fetch(node, id).await
    }

    async fn stream(&self, node: &BlockManagerId, part: &BlockPart) -> Result<Option<Shipment>> {
        self.begin_call(node);
        Ok(self.inner.stream(node, part).await?.map(|shipment| self.carry(node, shipment)))
    }

    async fn send(&self, node: &BlockManagerId, shipment: Shipment) -> Result<bool> {
        self.begin_call(node);
        self.inner.send(node, self.carry(node, shipment)).await
    }
}

pub fn corrupt_from<const CHUNK: usize>(Shipment { header, chunks }: Shipment) -> Shipment {
    let chunks = chunks.enumerate().map(|(index, chunk)| {
        let mut chunk = chunk?;
        if index >= CHUNK {
            chunk.sections[0] = Some("damaged".into());
        }
        Ok(chunk)
    });
    Shipment { header, chunks: chunks.boxed() }
}

pub fn cut_after_one(Shipment { header, chunks }: Shipment) -> Shipment {
    Shipment { header, chunks: chunks.take(1).boxed() }
}

#[derive(Default)]
pub struct Cluster {
    pub master: Arc<BlockManagerMaster>,
    pub wire: Arc<Wire>,
}

impl Cluster {
    pub fn of<const N: usize>() -> (Self, [Node; N]) {
        let cluster = Self::default();
        let nodes = [(); N].map(|()| cluster.join(|node| node));
        (cluster, nodes)
    }

    pub fn join(&self, set: impl FnOnce(BlockManagerBuilder) -> BlockManagerBuilder) -> Node {
        let builder = BlockManager::builder().memory(1000).master(self.master.clone());
        Node::from(set(builder.block_transfer(self.wire.clone())))
    }

    pub fn join_at(&self, host: &str, rack: &str, role: NodeRole) -> Node {
        let info = NodeInfo { host: host.into(), rack: Some(rack.into()), role };
        self.join(|node| node.node_info(info))
    }

    pub fn holders(&self, id: &BlockId) -> BTreeSet<BlockManagerId> {
        self.master.holders(id).into_keys().collect()
    }
}

pub fn ids<const N: usize>(nodes: [&Node; N]) -> BTreeSet<BlockManagerId> {
    nodes.map(|node| node.id().clone()).into()
}

impl Node {
    pub fn remote(&self, id: &BlockId, first: Option<&Node>) -> Option<RemoteChunks> {
        let first = first.map(|node| node.id());
        now(self.get_remote(BlockPart::whole(id.clone()), codec(), first)).unwrap()
    }

    pub fn remote_tags(&self, id: &BlockId, first: Option<&Node>) -> Result<Vec<u8>> {
        now(self.remote(id, first).unwrap().map_ok(tag).try_collect())
    }

    pub fn store_replicated(&self, id: &BlockId, level: StorageLevel, sizes: &[usize]) {
        assert!(self.store(id, level, sizes));
        now(self.replicate(id));
    }
}

/// Stands for records that have no serde.
pub struct NoEncoding;

impl BlockCodec for NoEncoding {
    fn encode(&self, _: &dyn Chunk) -> Result<Vec<bytes::Bytes>, BoxError> {
        Err("these records cannot be serialized".into())
    }

    fn decode(&self, _: Vec<Option<bytes::Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Err("these records cannot be deserialized".into())
    }
}
