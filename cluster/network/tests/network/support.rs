//! A cluster in one process. Tests poll its futures outside any runtime.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use charcloth_broadcast::{BroadcastManager, BroadcastSettings, TorrentBroadcastFactory};
use charcloth_network::*;
use charcloth_storage_core::{
    BlockCodec, BlockId, BlockManager, BlockManagerBuilder, BlockManagerId, BlockPart, BoxError,
    Chunk, Master, RemoteChunks, StorageLevel,
};
use futures::channel::oneshot;
pub use futures::executor::block_on;
use futures::future::{BoxFuture, pending};
use futures::{FutureExt, TryStreamExt};

/// A chunk that is its own sections.
pub struct Sections(pub Vec<Option<Bytes>>);

impl Chunk for Sections {
    fn memory_size(&self) -> usize {
        self.0.iter().flatten().map(Bytes::len).sum()
    }
}

pub struct Verbatim;

impl BlockCodec for Verbatim {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        let sections = chunk.downcast_ref::<Sections>().ok_or("not sections")?;
        Ok(sections.0.iter().flatten().cloned().collect())
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Ok(Arc::new(Sections(sections)))
    }
}

pub type Content = Vec<Vec<Option<Bytes>>>;

pub fn noise(len: usize) -> Bytes {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes.into()
}

/// Chunks of one section each.
pub fn content(sizes: &[usize]) -> Content {
    sizes.iter().map(|&size| vec![Some(noise(size))]).collect()
}

pub fn id(name: &str) -> BlockId {
    name.parse().unwrap()
}

pub fn put(node: &BlockManager, name: &str, level: StorageLevel, content: &Content) {
    let chunks: Vec<_> =
        content.iter().map(|chunk| Arc::new(Sections(chunk.clone())) as _).collect();
    assert!(node.put(id(name), level, Arc::new(Verbatim), &chunks).unwrap());
}

/// Returns once the master knows of the block and its replicas.
pub fn store(node: &BlockManager, name: &str, level: StorageLevel, content: &Content) {
    put(node, name, level, content);
    block_on(node.replicate(&id(name)));
    assert!(block_on(node.master().locations(&id(name))).unwrap().contains(node.id()));
}

pub fn read_part(node: &BlockManager, part: BlockPart) -> Option<Content> {
    block_on(node.get_remote(part, Arc::new(Verbatim), None)).unwrap().map(gather)
}

pub fn gather(chunks: RemoteChunks) -> Content {
    let sections = chunks.map_ok(|chunk| chunk.downcast_ref::<Sections>().unwrap().0.clone());
    block_on(sections.try_collect()).unwrap()
}

pub fn read(node: &BlockManager, name: &str) -> Option<Content> {
    read_part(node, BlockPart::whole(id(name)))
}

pub const PIECE_SIZE: usize = 10_000;

pub fn broadcasts(blocks: &Arc<BlockManager>) -> Arc<BroadcastManager> {
    let settings = BroadcastSettings { block_size: PIECE_SIZE as u64, ..Default::default() };
    BroadcastManager::new(blocks.clone(), settings, Arc::new(TorrentBroadcastFactory::default()))
}

/// The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came true");
        thread::sleep(Duration::from_millis(2));
    }
}

pub struct Handler(Box<dyn Fn(Bytes) -> BoxFuture<'static, Bytes> + Send + Sync>);

#[async_trait]
impl TaskHandler for Handler {
    async fn run(&self, request: Bytes) -> Bytes {
        self.0(request).await
    }
}

pub fn handler<F: Future<Output = Bytes> + Send + 'static>(
    run: impl Fn(Bytes) -> F + Send + Sync + 'static,
) -> Arc<Handler> {
    Arc::new(Handler(Box::new(move |request| run(request).boxed())))
}

pub fn echo(_: Arc<BlockManager>) -> Arc<Handler> {
    handler(async |request| request)
}

pub struct Cluster {
    pub driver: Driver,
    pub settings: NetworkSettings,
}

impl Cluster {
    pub fn of<const N: usize>() -> (Self, [Node; N]) {
        Self::with(|_| ())
    }

    pub fn with<const N: usize>(set: impl FnOnce(&mut NetworkSettings)) -> (Self, [Node; N]) {
        let cluster = Self::around(BlockManager::builder(), set);
        let nodes = [(); N].map(|()| cluster.join(echo));
        (cluster, nodes)
    }

    /// A driver alone, with these blocks of its own.
    pub fn around(blocks: BlockManagerBuilder, set: impl FnOnce(&mut NetworkSettings)) -> Self {
        let mut settings = NetworkSettings::new(Secret::generate());
        set(&mut settings);
        let driver = Driver::start(settings.clone(), blocks, "welcome".into());
        Self { driver: block_on(driver).unwrap(), settings }
    }

    pub fn join(&self, handler: impl FnOnce(Arc<BlockManager>) -> Arc<Handler>) -> Node {
        self.join_through(&self.driver.address(), handler)
    }

    pub fn join_through(
        &self,
        address: &str,
        handler: impl FnOnce(Arc<BlockManager>) -> Arc<Handler>,
    ) -> Node {
        let executor = block_on(Executor::connect(address, self.settings.clone())).unwrap();
        let blocks = executor.attach(BlockManager::builder().memory(64 << 20)).build().unwrap();
        let (leave, told) = oneshot::channel();
        let told = async {
            if told.await.is_err() {
                pending().await
            }
        };
        let serving = executor.serve(blocks.clone(), 2, handler(blocks.clone()), told);
        let serving = thread::spawn(|| block_on(serving));
        self.wait_for(|all| all.iter().any(|executor| executor.id == *blocks.id()));
        Node { blocks, leave: Some(leave), serving }
    }

    pub fn wait_for(&self, is_so: impl FnMut(&Vec<ExecutorInfo>) -> bool) -> Vec<ExecutorInfo> {
        block_on(self.driver.executors().wait_for(is_so)).unwrap().clone()
    }

    pub fn call(&self, node: &Node, request: impl Into<Bytes>) -> Result<Bytes> {
        block_on(self.driver.call(node.id(), request.into()))
    }

    pub fn holders(&self, name: &str) -> BTreeSet<BlockManagerId> {
        self.driver.master().holders(&id(name)).into_keys().collect()
    }

    pub fn reported(&self) -> BTreeSet<BlockId> {
        block_on(self.driver.master().matching_blocks(&|_| true, false)).unwrap()
    }
}

pub struct Node {
    pub blocks: Arc<BlockManager>,
    leave: Option<oneshot::Sender<()>>,
    serving: JoinHandle<Result<()>>,
}

impl Node {
    pub fn leave(&mut self) {
        self.leave.take().unwrap().send(()).unwrap();
    }

    /// What `serve` returns.
    pub fn exit(self) -> Result<()> {
        self.serving.join().unwrap()
    }
}

impl std::ops::Deref for Node {
    type Target = BlockManager;

    fn deref(&self) -> &BlockManager {
        &self.blocks
    }
}

pub fn ids<const N: usize>(nodes: [&BlockManager; N]) -> BTreeSet<BlockManagerId> {
    nodes.map(|node| node.id().clone()).into()
}
