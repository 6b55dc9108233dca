//! Nodes in one process, joined by a transfer that tests can watch and interfere with.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use async_trait::async_trait;
use charcloth_broadcast::*;
use charcloth_storage_core::*;
pub use futures::executor::block_on;
use parking_lot::Mutex;
use tempfile::TempDir;

pub const PLENTY: u64 = 1 << 30;
pub const SMALL_PIECES: BroadcastSettings =
    BroadcastSettings { block_size: 1000, compress: true, checksum: true };

pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

pub fn whole(broadcast: u64) -> BlockId {
    BlockId::Broadcast { broadcast, field: String::new() }
}

#[derive(Default)]
pub struct Wire {
    inner: InProcessTransfer,
    requests: Mutex<Vec<(BlockManagerId, BlockId)>>,
    corrupting: Mutex<BTreeSet<BlockManagerId>>,
    gate: Mutex<Option<(mpsc::Sender<()>, mpsc::Receiver<()>)>>,
}

/// Holds up one reply until it is dropped.
pub struct Gate {
    reached: mpsc::Receiver<()>,
    _shut: mpsc::Sender<()>,
}

impl Gate {
    pub fn wait_until_reached(&self) {
        self.reached.recv().unwrap();
    }
}

impl Wire {
    /// Who was asked for what, since this was last called.
    pub fn take_requests(&self) -> Vec<(BlockManagerId, BlockId)> {
        std::mem::take(&mut self.requests.lock())
    }

    pub fn take_asked(&self) -> Vec<BlockManagerId> {
        self.take_requests().into_iter().map(|(node, _)| node).collect()
    }

    pub fn corrupt_replies_of(&self, node: &Node) {
        self.corrupting.lock().insert(node.id());
    }

    pub fn hold_next_reply(&self) -> Gate {
        let ((arrive, reached), (_shut, open)) = (mpsc::channel(), mpsc::channel());
        *self.gate.lock() = Some((arrive, open));
        Gate { reached, _shut }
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
        self.requests.lock().push((node.clone(), id.clone()));
        let mut reply = self.inner.fetch(node, id).await?;
        let gate = self.gate.lock().take();
        if let Some((arrive, open)) = gate {
            arrive.send(()).unwrap();
            open.recv().unwrap_err();
        }
        if self.corrupting.lock().contains(node) {
            for section in reply.iter_mut().flatten().flatten() {
                *section = section.iter().map(|byte| !byte).collect();
            }
        }
        Ok(reply)
    }
}

pub struct Node {
    pub blocks: Arc<BlockManager>,
    pub manager: Arc<BroadcastManager>,
    pub wire: Arc<Wire>,
    factory: Arc<dyn BroadcastFactory>,
    dir: TempDir,
}

impl Node {
    pub fn driver(memory: u64, settings: BroadcastSettings) -> Self {
        Self::driver_with(memory, settings, Arc::new(TorrentBroadcastFactory::default()))
    }

    pub fn driver_with(
        memory: u64,
        settings: BroadcastSettings,
        factory: Arc<dyn BroadcastFactory>,
    ) -> Self {
        let wire = Arc::new(Wire::default());
        let builder = BlockManager::builder().memory(memory).block_transfer(wire.clone());
        Self::new(builder, settings, wire, factory)
    }

    pub fn executor(&self, memory: u64) -> Self {
        let builder = BlockManager::builder().memory(memory).peer_of(&self.blocks);
        Self::new(builder, BroadcastSettings::default(), self.wire.clone(), self.factory.clone())
    }

    fn new(
        builder: BlockManagerBuilder,
        settings: BroadcastSettings,
        wire: Arc<Wire>,
        factory: Arc<dyn BroadcastFactory>,
    ) -> Self {
        let dir = TempDir::new().unwrap();
        let blocks = builder.local_dirs(vec![dir.path().into()]).build().unwrap();
        let manager = BroadcastManager::new(blocks.clone(), settings, factory.clone());
        Self { blocks, manager, wire, factory, dir }
    }

    pub fn id(&self) -> BlockManagerId {
        self.blocks.id().clone()
    }

    pub fn broadcast<T: BroadcastValue>(&self, value: T) -> Broadcast<T> {
        block_on(self.manager.broadcast(Arc::new(value))).unwrap()
    }

    /// Attaches to a descriptor that has travelled as bytes.
    pub fn attach<T>(&self, broadcast: &Broadcast<T>) -> Broadcast<T> {
        let shipped = serial::to_bytes(&broadcast.descriptor().unwrap()).unwrap();
        self.manager.attach(serial::from_bytes(&shipped).unwrap())
    }

    pub fn read<T: BroadcastValue>(&self, broadcast: &Broadcast<T>) -> Arc<T> {
        self.attach(broadcast).value().unwrap()
    }

    pub fn holders(&self, id: &BlockId) -> Vec<BlockManagerId> {
        block_on(self.blocks.master().locations(id)).unwrap()
    }

    pub fn evict_everything(&self) {
        assert!(self.blocks.execution_memory().try_acquire(self.blocks.max_memory(), 0));
    }

    /// Puts a file where the node's folders would go, so that every write fails.
    pub fn break_disk(&self) {
        fs::remove_dir_all(self.dir.path()).unwrap();
        fs::write(self.dir.path(), []).unwrap();
    }

    pub fn mend_disk(&self) {
        fs::remove_file(self.dir.path()).unwrap();
        fs::create_dir(self.dir.path()).unwrap();
    }

    pub fn damage_file(&self, id: &BlockId) {
        let path = self.files().into_iter().find(|path| path.ends_with(id.to_string())).unwrap();
        let mut bytes = fs::read(&path).unwrap();
        bytes[0] ^= 1;
        fs::write(path, bytes).unwrap();
    }

    #[track_caller]
    pub fn assert_empty(&self) {
        assert_eq!((self.blocks.memory_used(), self.files()), (0, vec![]));
    }

    /// Neither this node, nor the master, nor any other node knows of a block.
    #[track_caller]
    pub fn assert_all_empty(&self) {
        self.assert_empty();
        let known = [true, false]
            .map(|ask| block_on(self.blocks.master().matching_blocks(&|_| true, ask)).unwrap());
        assert_eq!(known, [[].into(), [].into()]);
    }

    fn files(&self) -> Vec<PathBuf> {
        fn under(path: &Path) -> Vec<PathBuf> {
            match path.read_dir() {
                Ok(entries) => entries.flat_map(|entry| under(&entry.unwrap().path())).collect(),
                Err(_) if path.ends_with("charcloth.lock") => Vec::new(),
                Err(_) => vec![path.into()],
            }
        }
        under(self.dir.path())
    }
}

/// A driver with small pieces, and its executors.
pub fn cluster<const N: usize>() -> (Node, [Node; N]) {
    let driver = Node::driver(PLENTY, SMALL_PIECES);
    let executors = [(); N].map(|()| driver.executor(PLENTY));
    (driver, executors)
}
