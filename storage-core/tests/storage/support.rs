//! Chunks, a codec and a block manager for tests. Futures are polled by hand, with no runtime.

use std::fs;
use std::io::{self, Write};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use charcloth_storage_core::*;
use tempfile::TempDir;

pub const MEMORY_ONLY: StorageLevel = StorageLevel::MEMORY_ONLY;
pub const MEMORY_AND_DISK: StorageLevel = StorageLevel::MEMORY_AND_DISK;
pub const DISK_ONLY: StorageLevel = StorageLevel::DISK_ONLY;

/// A chunk that is its own sections, and as large as they are.
#[derive(Debug, PartialEq)]
pub struct Columns(pub Vec<Option<Bytes>>);

impl Chunk for Columns {
    fn memory_size(&self) -> usize {
        self.0.iter().flatten().map(Bytes::len).sum()
    }
}

pub struct ColumnCodec;

impl BlockCodec for ColumnCodec {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        let columns = chunk.downcast_ref::<Columns>().ok_or("not columns")?;
        Ok(columns.0.iter().flatten().cloned().collect())
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Ok(Arc::new(Columns(sections)))
    }
}

pub fn codec() -> Arc<dyn BlockCodec> {
    Arc::new(ColumnCodec)
}

/// `size` bytes, each of them `tag`.
pub fn chunk(tag: u8, size: usize) -> Arc<dyn Chunk> {
    Arc::new(Columns(vec![Some(vec![tag; size].into())]))
}

pub fn columns(chunk: &Arc<dyn Chunk>) -> &[Option<Bytes>] {
    &chunk.downcast_ref::<Columns>().unwrap().0
}

pub fn tag(chunk: Arc<dyn Chunk>) -> u8 {
    columns(&chunk)[0].as_ref().unwrap()[0]
}

pub fn tags(reader: &BlockReader) -> Vec<u8> {
    (0..reader.len()).map(|index| tag(reader.chunk(index).unwrap())).collect()
}

pub fn id(name: &str) -> BlockId {
    BlockId::Test(name.into())
}

pub fn rdd(rdd: u32, partition: u32) -> BlockId {
    BlockId::Rdd { rdd, partition }
}

pub fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// The output of a future that must not have to wait.
#[track_caller]
pub fn now<F: Future>(future: F) -> F::Output {
    match poll(pin!(future)) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("had to wait"),
    }
}

/// Starts a future that must have to wait.
#[track_caller]
pub fn waiting<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    assert!(poll(future.as_mut()).is_pending(), "did not wait");
    future
}

/// Without the lock that marks a folder as in use.
pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| !path.ends_with("charcloth.lock"));
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// What a test tells the disk to do, and what the disk has done.
#[derive(Default)]
pub struct Probe {
    pub fail_writes: AtomicBool,
    pub fail_removals: AtomicBool,
    pub bytes_written: AtomicU64,
    pub bytes_read: AtomicU64,
    pub opens: AtomicU64,
}

struct Probed<T>(T, Arc<Probe>);

fn fail_if(switch: &AtomicBool) -> io::Result<()> {
    if switch.load(SeqCst) { Err(io::Error::other("the disk is broken")) } else { Ok(()) }
}

impl BlockStore for Probed<DiskStore> {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        Ok(Box::new(Probed(self.0.create(id)?, self.1.clone())))
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        self.1.opens.fetch_add(1, SeqCst);
        Ok(Box::new(Probed(self.0.open(id)?, self.1.clone())))
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        fail_if(&self.1.fail_removals)?;
        self.0.remove(id)
    }

    fn stop(&self) {
        self.0.stop();
    }
}

impl Write for Probed<Box<dyn Write + Send + Sync>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        fail_if(&self.1.fail_writes)?;
        let written = self.0.write(bytes)?;
        self.1.bytes_written.fetch_add(written as u64, SeqCst);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl BlockFile for Probed<Box<dyn BlockFile>> {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.1.bytes_read.fetch_add(range.end - range.start, SeqCst);
        self.0.read(range)
    }
}

/// A block manager over a probed disk in a directory of its own.
pub struct Node {
    pub manager: Arc<BlockManager>,
    pub probe: Arc<Probe>,
    dir: TempDir,
}

impl Node {
    pub fn new(memory: u64) -> Self {
        Self::from(BlockManager::builder().memory(memory))
    }

    pub fn from(builder: BlockManagerBuilder) -> Self {
        let dir = TempDir::new().unwrap();
        let probe = Arc::new(Probe::default());
        let disk = DiskStore::new(DiskBlockManager::new(vec![dir.path().into()], 64).unwrap());
        let manager = builder.block_store(Arc::new(Probed(disk, probe.clone()))).build().unwrap();
        Self { manager, probe, dir }
    }

    #[track_caller]
    pub fn writer(&self, id: &BlockId, level: StorageLevel) -> BlockWriter {
        match now(self.create(id.clone(), level, codec())).unwrap() {
            Creation::New(writer) => writer,
            Creation::Exists(_) => panic!("{id} exists"),
        }
    }

    /// Streams in chunks of these sizes, tagged 0, 1, 2 and so on. False if they were not stored.
    pub fn store(&self, id: &BlockId, level: StorageLevel, sizes: &[usize]) -> bool {
        let mut writer = self.writer(id, level);
        for (tag, &size) in (0..).zip(sizes) {
            writer.push(chunk(tag, size)).unwrap();
        }
        writer.finish().unwrap().is_some()
    }

    #[track_caller]
    pub fn reader(&self, id: &BlockId) -> BlockReader {
        now(self.get(id)).unwrap().unwrap()
    }

    pub fn place(&self, id: &BlockId) -> &'static str {
        match self.status(id).map(|status| (status.memory_size, status.disk_size)) {
            None => "nowhere",
            Some((_, 0)) => "memory",
            Some((0, _)) => "disk",
            Some(_) => "both",
        }
    }

    pub fn places<const N: usize>(&self, names: [&str; N]) -> [&'static str; N] {
        names.map(|name| self.place(&id(name)))
    }

    pub fn files(&self) -> Vec<PathBuf> {
        files_under(self.dir.path())
    }

    #[track_caller]
    pub fn assert_empty(&self) {
        assert_eq!(self.memory_used(), 0);
        assert_eq!(self.files(), Vec::<PathBuf>::new());
        for ask_nodes in [false, true] {
            let blocks = now(self.master().matching_blocks(&|_| true, ask_nodes)).unwrap();
            assert!(blocks.is_empty(), "{blocks:?}");
        }
    }
}

impl Deref for Node {
    type Target = BlockManager;

    fn deref(&self) -> &BlockManager {
        &self.manager
    }
}
