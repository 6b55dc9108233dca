//! What a node knows about one block, and the only code that changes where the block is.
//!
//! A change and its report are made under the block's mutex, so the master hears of changes in
//! the order that they happened. Data is freed after that mutex is released.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::codec::Codec;
use crate::disk::{Create, DiskBlock, DiskReader, DiskWriter};
use crate::memory::{HeldChunk, MemoryBlock, MemoryStore};
use crate::sync::{AtomicBool, AtomicU64, Mutex};
use crate::transfer::{HostFile, Origin};
use crate::{
    BlockCodec, BlockId, BlockManagerId, BlockStatus, BlockStore, Master, Result, StorageLevel,
};

/// The places that hold a node's blocks or know about them.
pub(super) struct Stores {
    pub(super) node: BlockManagerId,
    pub(super) memory: MemoryStore,
    pub(super) disk: Arc<dyn BlockStore>,
    pub(super) master: Arc<dyn Master>,
}

pub(super) struct Block {
    pub(super) id: BlockId,
    pub(super) level: StorageLevel,
    /// What the block takes in memory, known even while it is only on disk.
    pub(super) memory_size: AtomicU64,
    /// The node's read count when this block was last opened, or 0.
    pub(super) last_read: AtomicU64,
    /// Set while one reader is moving the block from disk to memory, or decoding it there.
    pub(super) promoting: AtomicBool,
    /// Set if the block was discarded only because another node has taken it over.
    pub(super) has_moved: AtomicBool,
    pub(super) codec: Codec,
    /// Made up when the block is first sent, unless it came from another node.
    pub(super) origin: OnceLock<Origin>,
    /// Set if the block may be dropped when the disk is full or failing.
    is_recomputable: AtomicBool,
    created: Instant,
    /// The time from its creation until it was first stored.
    cost: OnceLock<Duration>,
    tell_master: bool,
    stores: Arc<Stores>,
    copies: Mutex<Copies>,
}

#[derive(Default)]
struct Copies {
    memory: Option<Arc<MemoryBlock>>,
    disk: Option<DiskBlock>,
    /// A damaged block is removed from under its readers, and they must not bring it back.
    removed: bool,
}

impl Block {
    pub(super) fn new(
        id: BlockId,
        level: StorageLevel,
        codec: Option<Arc<dyn BlockCodec>>,
        tell_master: bool,
        stores: Arc<Stores>,
    ) -> Self {
        Self {
            codec: Codec::new(id.clone(), codec),
            id,
            level,
            memory_size: AtomicU64::new(0),
            last_read: AtomicU64::new(0),
            promoting: AtomicBool::new(false),
            has_moved: AtomicBool::new(false),
            origin: OnceLock::new(),
            is_recomputable: AtomicBool::new(false),
            created: Instant::now(),
            cost: OnceLock::new(),
            tell_master,
            stores,
            copies: Mutex::default(),
        }
    }

    pub(super) fn status(&self) -> Option<BlockStatus> {
        self.status_of(&self.copies.lock())
    }

    pub(super) fn mark_recomputable(&self) {
        self.is_recomputable.store(true, Relaxed);
    }

    pub(super) fn is_recomputable(&self) -> bool {
        self.is_recomputable.load(Relaxed)
    }

    /// Whether memory holds the block in the form that it would be loaded in now.
    pub(super) fn is_loaded(&self) -> bool {
        self.copies.lock().memory.as_ref().is_some_and(|memory| !self.should_decode(memory))
    }

    /// Whether the level asks for values, and there is a codec to make them with.
    pub(super) fn loads_values(&self) -> bool {
        self.level.keeps_values() && self.codec.is_known()
    }

    /// A block from another node arrives as sections, whatever its level.
    pub(super) fn should_decode(&self, memory: &MemoryBlock) -> bool {
        matches!(memory.chunks.first(), Some(HeldChunk::Sections(_))) && self.loads_values()
    }

    /// The copy in memory, counting this as a use of it.
    pub(super) fn read_memory(&self) -> Option<Arc<MemoryBlock>> {
        let copies = self.copies.lock();
        let memory = copies.memory.clone()?;
        self.stores.memory.read(&self.id);
        Some(memory)
    }

    pub(super) fn chunk_in_memory(&self, index: usize) -> Option<HeldChunk> {
        self.copies.lock().memory.as_ref()?.chunks.get(index).cloned()
    }

    pub(super) fn open_disk(&self) -> Result<Option<DiskReader>> {
        let layout = self.copies.lock().disk.as_ref().map(|disk| disk.layout.clone());
        layout.map(|layout| layout.open(&*self.stores.disk, &self.id)).transpose()
    }

    pub(super) fn host_file(&self) -> Option<HostFile> {
        let layout = self.copies.lock().disk.as_ref()?.layout.clone();
        HostFile::new(&self.stores.disk.local_path(&self.id)?, layout)
    }

    /// Replaces any copy that is in memory already.
    pub(super) fn keep_in_memory(&self, memory: MemoryBlock) -> Arc<MemoryBlock> {
        let memory = Arc::new(memory);
        let mut copies = self.copies.lock();
        if copies.removed {
            return memory;
        }
        let replaced = copies.memory.replace(memory.clone());
        if replaced.is_some() {
            self.stores.memory.removed(&self.id);
        }
        self.stores.memory.stored(&self.id, &memory, self.cost());
        self.report(&copies);
        drop(copies);
        memory
    }

    pub(super) fn keep_on_disk(&self, disk: DiskBlock) {
        self.cost();
        let mut copies = self.copies.lock();
        copies.disk = Some(disk);
        self.report(&copies);
    }

    /// Leaves the block on disk alone. The caller holds its write lock.
    pub(super) fn move_to_disk(&self) -> Result<()> {
        let unwritten = {
            let copies = self.copies.lock();
            copies.memory.clone().filter(|_| copies.disk.is_none())
        };
        let write = |chunks: &[_]| self.write(chunks, BlockStore::create_for_eviction)?.finish();
        let written = unwritten.map(|memory| write(&memory.chunks)).transpose()?;

        let mut copies = self.copies.lock();
        copies.disk = copies.disk.take().or(written);
        let memory = copies.memory.take();
        self.report(&copies);
        drop(copies);
        self.free(memory);
        Ok(())
    }

    /// Frees every copy, for good.
    pub(super) fn clear(&self) {
        let mut copies = self.copies.lock();
        let old = mem::replace(&mut *copies, Copies { removed: true, ..Copies::default() });
        if self.status_of(&old).is_some() {
            self.report(&copies);
        }
        drop(copies);
        self.free(old.memory);
    }

    /// Starts the block's file with these chunks.
    pub(super) fn start_file(&self, chunks: &[HeldChunk]) -> Result<DiskWriter> {
        self.write(chunks, BlockStore::create)
    }

    fn write(&self, chunks: &[HeldChunk], create: Create) -> Result<DiskWriter> {
        let mut file = DiskWriter::create(&self.stores.disk, &self.id, create)?;
        chunks.iter().try_for_each(|chunk| self.codec.write(&mut file, chunk))?;
        Ok(file)
    }

    /// A removed block says nothing, since its id may be a newer block's by now.
    pub(super) fn report_again(&self) {
        let copies = self.copies.lock();
        if !copies.removed {
            self.report(&copies);
        }
    }

    /// The first call stops the clock.
    fn cost(&self) -> Duration {
        *self.cost.get_or_init(|| self.created.elapsed())
    }

    /// The block stays a resident until its bytes are back, so that a computation that needs them
    /// finds it and waits.
    fn free(&self, memory: Option<Arc<MemoryBlock>>) {
        if let Some(memory) = memory {
            drop(memory);
            self.stores.memory.removed(&self.id);
        }
    }

    fn status_of(&self, Copies { memory, disk, .. }: &Copies) -> Option<BlockStatus> {
        (memory.is_some() || disk.is_some()).then(|| BlockStatus {
            level: self.level.narrowed(memory.is_some(), disk.is_some()),
            memory_size: memory.as_ref().map_or(0, |memory| memory.size()),
            disk_size: disk.as_ref().map_or(0, |disk| disk.layout.size()),
        })
    }

    fn report(&self, copies: &Copies) {
        if self.tell_master {
            let Stores { master, node, .. } = &*self.stores;
            master.update_block(node, &self.id, self.status_of(copies));
        }
    }
}
