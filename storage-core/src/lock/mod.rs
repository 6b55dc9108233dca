//! Reader and writer locks on blocks.
//!
//! Readers never queue behind a waiting writer, so a task may lock a block that it already reads.
//!
//! Removal goes in a fixed order: take the write lock, free the data, drop the entry, wake the
//! waiters. A new block of the same name therefore never meets the old one's file.

mod claim;
mod entry;
mod guard;

use std::sync::Arc;

use crate::group::BlockMap;
use crate::sync::Mutex;
use crate::{BlockGroup, BlockId};
pub(crate) use claim::{Claim, OtherWriter};
use entry::{Access, Entry};
pub use guard::{ReadGuard, WriteGuard};

type OnRemove<T> = Box<dyn Fn(&BlockId, &T) + Send + Sync>;

/// Tracks which blocks exist, a `T` for each, and who holds their locks.
///
/// Waiting needs no runtime, and dropping a waiting future changes nothing.
pub struct BlockInfoManager<T> {
    table: Arc<Table<T>>,
}

struct Table<T> {
    entries: Mutex<BlockMap<Arc<Entry<T>>>>,
    on_remove: OnRemove<T>,
}

/// The outcome of asking to create a block.
pub enum CreationLock<T> {
    /// Another task created it.
    Exists(ReadGuard<T>),
    /// The caller creates it. Dropping the guard without downgrading it abandons the block.
    New(WriteGuard<T>),
}

impl<T> BlockInfoManager<T> {
    /// `on_remove` frees a block's data. It runs outside every mutex, while no new lock on the
    /// block can be taken.
    pub fn new(on_remove: impl Fn(&BlockId, &T) + Send + Sync + 'static) -> Self {
        let table = Table { entries: Mutex::default(), on_remove: Box::new(on_remove) };
        Self { table: Arc::new(table) }
    }

    /// Waits for a read lock. `None` if the block is absent, or is removed meanwhile.
    pub async fn read(&self, id: &BlockId) -> Option<ReadGuard<T>> {
        let entry = self.entry(id)?;
        entry.lock(Access::Read).await.then(|| ReadGuard::new(entry))
    }

    /// Waits for the write lock. `None` if the block is absent, or is removed meanwhile.
    pub async fn write(&self, id: &BlockId) -> Option<WriteGuard<T>> {
        let entry = self.entry(id)?;
        entry.lock(Access::Write).await.then(|| WriteGuard::existing(entry))
    }

    /// A read lock, if the block exists and has no writer.
    pub fn try_read(&self, id: &BlockId) -> Option<ReadGuard<T>> {
        let entry = self.entry(id)?;
        entry.try_lock(Access::Read).then(|| ReadGuard::new(entry))
    }

    /// The write lock, if the block exists and is unlocked.
    pub fn try_write(&self, id: &BlockId) -> Option<WriteGuard<T>> {
        let entry = self.entry(id)?;
        entry.try_lock(Access::Write).then(|| WriteGuard::existing(entry))
    }

    /// Like [`try_write`](Self::try_write), but tells a writer from readers. `None` if the block is
    /// absent or is being read.
    pub(crate) fn claim(&self, id: &BlockId) -> Option<Claim<T>> {
        let entry = self.entry(id)?;
        match entry.try_write() {
            Ok(()) => Some(Claim::Won(WriteGuard::existing(entry))),
            Err(Access::Write) => Some(Claim::Lost(OtherWriter(entry))),
            Err(Access::Read) => None,
        }
    }

    /// Creates the block, or waits for its creator and reads it. If that creator gives up, one
    /// waiter takes its place.
    pub async fn create(&self, id: &BlockId, info: impl Fn() -> T) -> CreationLock<T> {
        loop {
            if let Some(guard) = self.try_create(id, info()) {
                return CreationLock::New(guard);
            }
            if let Some(guard) = self.read(id).await {
                return CreationLock::Exists(guard);
            }
        }
    }

    /// Creates the block, unless it exists or is being written.
    pub fn try_create(&self, id: &BlockId, info: T) -> Option<WriteGuard<T>> {
        let mut entries = self.table.entries.lock();
        if entries.get(id).is_some() {
            return None;
        }
        let entry = Arc::new(Entry::write_locked(id.clone(), info, Arc::downgrade(&self.table)));
        entries.insert(id.clone(), entry.clone());
        Some(WriteGuard::creating(entry))
    }

    /// Removes the block now if it is unlocked, and otherwise when its last guard is dropped.
    pub fn discard(&self, id: &BlockId) {
        if let Some(entry) = self.entry(id) {
            entry.discard();
        }
    }

    /// Looks at a block's `T` without locking the block.
    pub fn inspect<R>(&self, id: &BlockId, look: impl FnOnce(&T) -> R) -> Option<R> {
        self.entry(id).map(|entry| look(&entry.info))
    }

    /// The blocks that match, those being written included.
    pub fn ids(&self, matches: impl Fn(&BlockId) -> bool) -> Vec<BlockId> {
        let entries = self.table.entries.lock();
        entries.ids().filter(|id| matches(id)).cloned().collect()
    }

    /// A group's blocks, those being written included.
    pub fn ids_in(&self, group: BlockGroup) -> Vec<BlockId> {
        self.table.entries.lock().ids_in(group).cloned().collect()
    }

    fn entry(&self, id: &BlockId) -> Option<Arc<Entry<T>>> {
        self.table.entries.lock().get(id).cloned()
    }
}
