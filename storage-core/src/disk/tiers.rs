//! A limited disk, with another store beneath it.
//!
//! A block that is being written goes on in the lower store when it reaches the limit. An eviction
//! must not wait for a network, so it overdraws the disk instead, and a thread then moves the oldest
//! blocks down. In the lower store each write has a name of its own, so that a move which ends late
//! never meets the block's successor.

mod mover;
mod writer;

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::Instant;

use parking_lot::Mutex;
use uuid::Uuid;

use super::format::StoreEntry;
use crate::{BlockFile, BlockId, BlockStore, LimitedStore, Result, StorageError};
use writer::TieredWriter;

/// The bytes that are read at once when a block is copied down.
const COPY_STEP: usize = 1 << 20;

/// Keeps blocks on a disk up to its limit, and the rest in a lower store.
pub struct TieredStore {
    tiers: Arc<Tiers>,
    overdraft: u64,
    mover: SyncSender<()>,
}

struct Tiers {
    disk: LimitedStore,
    lower: Arc<dyn BlockStore>,
    slots: Mutex<HashMap<BlockId, Arc<Slot>>>,
}

/// One write of a block.
struct Slot {
    id: BlockId,
    created: Instant,
    /// Held while the block's file is opened or removed, and never across a network.
    place: Mutex<Place>,
}

enum Place {
    /// With its size, once it is complete.
    Disk(Option<u64>),
    Lower(Arc<StoreEntry>),
    Removed,
}

impl TieredStore {
    /// Evicted blocks may take `disk` past its limit by `overdraft` bytes, until they have made way.
    pub fn new(disk: LimitedStore, lower: Arc<dyn BlockStore>, overdraft: u64) -> Result<Self> {
        let tiers = Arc::new(Tiers { disk, lower, slots: Mutex::default() });
        let mover = mover::start(tiers.clone()).map_err(StorageError::Thread)?;
        Ok(Self { tiers, overdraft, mover })
    }

    fn start(&self, id: &BlockId, is_evicted: bool) -> io::Result<Box<dyn Write + Send + Sync>> {
        self.remove(id)?;
        let place = Mutex::new(Place::Disk(None));
        let slot = Arc::new(Slot { id: id.clone(), created: Instant::now(), place });
        self.tiers.slots.lock().insert(id.clone(), slot.clone());
        let overdraft = if is_evicted { self.overdraft } else { 0 };
        let file = self.tiers.disk.create_with_overdraft(id, overdraft)?;
        let (tiers, mover) = (self.tiers.clone(), self.mover.clone());
        Ok(Box::new(TieredWriter { file, size: 0, may_go_down: !is_evicted, slot, tiers, mover }))
    }
}

impl BlockStore for TieredStore {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        self.start(id, false)
    }

    fn create_for_eviction(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        self.start(id, true)
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        let slot = self.tiers.slots.lock().get(id).cloned().ok_or(ErrorKind::NotFound)?;
        let lower = match &*slot.place.lock() {
            Place::Disk(_) => return self.tiers.disk.open(id),
            Place::Lower(entry) => entry.clone(),
            Place::Removed => return Err(ErrorKind::NotFound.into()),
        };
        lower.store.open(&lower.id)
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        let slot = self.tiers.slots.lock().remove(id);
        let _place = slot.map(|slot| std::mem::replace(&mut *slot.place.lock(), Place::Removed));
        self.tiers.disk.remove(id)
    }

    fn stop(&self) {
        self.tiers.disk.stop();
        self.tiers.lower.stop();
    }
}

impl Tiers {
    /// Starts a block in the lower store with the first `size` bytes of the slot's file.
    fn copy_down(
        &self,
        slot: &Slot,
        size: u64,
    ) -> io::Result<(Box<dyn Write + Send + Sync>, StoreEntry)> {
        let file = self.disk.open(&slot.id)?;
        let entry =
            StoreEntry { store: self.lower.clone(), id: BlockId::TempLocal(Uuid::new_v4()) };
        let mut copy = self.lower.create(&entry.id)?;
        for start in (0..size).step_by(COPY_STEP) {
            copy.write_all(&file.read(start..size.min(start + COPY_STEP as u64))?)?;
        }
        Ok((copy, entry))
    }

    /// Puts the copy in the file's place, unless the block has been removed meanwhile.
    fn replace_file(&self, slot: &Slot, copy: StoreEntry) {
        let mut place = slot.place.lock();
        if let Place::Disk(_) = *place {
            *place = Place::Lower(Arc::new(copy));
            if let Err(error) = self.disk.remove(&slot.id) {
                tracing::warn!("cannot remove block {}: {error}", slot.id);
            }
        }
    }
}
