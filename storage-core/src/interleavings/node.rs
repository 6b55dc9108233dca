//! A block manager with room for two blocks, over a disk in memory.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytes::Bytes;
use shuttle::future::block_on;

use crate::sync::Mutex;
use crate::{
    BlockCodec, BlockFile, BlockId, BlockManager, BlockReader, BlockStore, BlockWriter, BoxError,
    Chunk, Creation, StorageError, StorageLevel,
};

const CHUNK_SIZE: usize = 25;
pub(crate) const BLOCK_SIZE: u64 = 2 * CHUNK_SIZE as u64;
pub(crate) const BUDGET: u64 = 2 * BLOCK_SIZE;

/// Each block is an RDD of its own, so any may evict any other.
pub(crate) fn id(block: u8) -> BlockId {
    BlockId::Rdd { rdd: block.into(), partition: 0 }
}

fn content(block: u8) -> [Arc<dyn Chunk>; 2] {
    [0, 1].map(|index| Arc::new(Filler(2 * block + index)) as _)
}

pub(crate) fn half_a_block() -> Arc<dyn Chunk> {
    Arc::new(Filler(0))
}

fn assert_content(block: u8, chunks: impl Iterator<Item = Arc<dyn Chunk>>) {
    let bytes = chunks.map(|chunk| chunk.downcast_ref::<Filler>().unwrap().0);
    assert_eq!(Vec::from_iter(bytes), [2 * block, 2 * block + 1]);
}

pub(crate) struct Node {
    manager: Arc<BlockManager>,
    pub(crate) disk: Arc<Disk>,
}

impl Node {
    /// Stores blocks 0, 1 and so on at these levels.
    pub(crate) fn holding(levels: &[StorageLevel]) -> Self {
        let disk = Arc::new(Disk::default());
        let builder = BlockManager::builder().memory(BUDGET).unroll_threshold(1);
        let node = Self { manager: builder.block_store(disk.clone()).build().unwrap(), disk };
        (0..).zip(levels).for_each(|(block, &level)| assert!(node.store(block, level).unwrap()));
        node
    }

    pub(crate) fn store(&self, block: u8, level: StorageLevel) -> crate::Result<bool> {
        self.put(id(block), level, Arc::new(FillerCodec), &content(block))
    }

    pub(crate) fn writer(&self, block: u8, level: StorageLevel) -> BlockWriter {
        match block_on(self.create(id(block), level, Arc::new(FillerCodec))).unwrap() {
            Creation::New(writer) => writer,
            Creation::Exists(_) => panic!("block {block} exists"),
        }
    }

    /// Opens a block, and checks its content.
    pub(crate) fn read(&self, block: u8) -> Option<BlockReader> {
        let reader = block_on(self.get(&id(block))).unwrap()?;
        assert_content(block, (0..reader.len()).map(|index| reader.chunk(index).unwrap()));
        Some(reader)
    }

    /// Gets or computes a block, and checks its content. The computation fails after `chunks`.
    pub(crate) fn compute(&self, block: u8, level: StorageLevel, chunks: usize) -> bool {
        let step = |(index, chunk)| (index < chunks).then_some(chunk).ok_or(StorageError::Stopped);
        let compute = || content(block).into_iter().enumerate().map(step);
        let found = block_on(self.get_or_compute(id(block), level, Arc::new(FillerCodec), compute));
        let found = found.and_then(Iterator::collect::<crate::Result<Vec<_>>>);
        found.map(|chunks| assert_content(block, chunks.into_iter())).is_ok()
    }

    /// With no task running, the budget, the disk and the master agree with the blocks, and no
    /// lock is left to stop their removal.
    pub(crate) fn assert_settled(&self) {
        let mut in_memory = 0;
        for id in (0..4).map(id) {
            let status = self.status(&id);
            let reported = block_on(self.master().block_status(&id, false)).unwrap();
            assert_eq!(reported.get(self.id()), status.as_ref(), "the master's view of {id}");
            let has_file = status.is_some_and(|status| status.disk_size > 0);
            assert_eq!(self.disk.open(&id).is_ok(), has_file, "the file of {id}");
            in_memory += status.map_or(0, |status| status.memory_size);
        }
        assert_eq!((self.memory_used(), self.free_memory()), (in_memory, BUDGET - in_memory));
        (0..4).for_each(|block| self.discard_block(&id(block)));
        assert_eq!((self.memory_used(), self.disk.0.lock().len()), (0, 0));
    }
}

impl Deref for Node {
    type Target = BlockManager;

    fn deref(&self) -> &BlockManager {
        &self.manager
    }
}

/// One byte, repeated.
struct Filler(u8);

impl Chunk for Filler {
    fn memory_size(&self) -> usize {
        CHUNK_SIZE
    }
}

struct FillerCodec;

impl BlockCodec for FillerCodec {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        Ok(vec![vec![chunk.downcast_ref::<Filler>().unwrap().0; CHUNK_SIZE].into()])
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Ok(Arc::new(Filler(sections[0].as_ref().unwrap()[0])))
    }
}

/// Its mutexes let shuttle switch threads in the middle of any I/O.
#[derive(Default)]
pub(crate) struct Disk(Mutex<BTreeMap<BlockId, File>>);

#[derive(Clone, Default)]
struct File(Arc<Mutex<Vec<u8>>>);

impl BlockStore for Disk {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        let file = File::default();
        let old = self.0.lock().insert(id.clone(), file.clone());
        assert!(old.is_none(), "a new {id} met the file of an old one");
        Ok(Box::new(file))
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        Ok(Box::new(self.0.lock().get(id).cloned().ok_or(ErrorKind::NotFound)?))
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        self.0.lock().remove(id);
        Ok(())
    }

    /// Leaves the files, so that a test sees any that the node has lost track of.
    fn stop(&self) {}
}

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl BlockFile for File {
    fn read(&self, Range { start, end }: Range<u64>) -> io::Result<Bytes> {
        let bytes = self.0.lock().get(start as usize..end as usize).map(Bytes::copy_from_slice);
        Ok(bytes.ok_or(ErrorKind::UnexpectedEof)?)
    }
}
