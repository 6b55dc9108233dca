//! A limit on the bytes in a store.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use crate::{BlockFile, BlockId, BlockStore};

/// Refuses a write that would take a store past a limit, with [`ErrorKind::QuotaExceeded`].
pub struct LimitedStore {
    inner: Arc<dyn BlockStore>,
    limit: u64,
    used: Arc<AtomicU64>,
    charges: Mutex<HashMap<BlockId, Arc<Charge>>>,
}

impl LimitedStore {
    /// Limits an empty store to so many bytes.
    pub fn new(inner: Arc<dyn BlockStore>, limit: u64) -> Self {
        Self { inner, limit, used: Arc::default(), charges: Mutex::default() }
    }

    /// The bytes of the blocks in it, complete or not.
    pub fn used(&self) -> u64 {
        self.used.load(SeqCst)
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.used() > self.limit
    }

    /// Starts a block that may go past the limit by so many bytes.
    pub(super) fn create_with_overdraft(
        &self,
        id: &BlockId,
        overdraft: u64,
    ) -> io::Result<Box<dyn Write + Send + Sync>> {
        let file = self.inner.create(id)?;
        let charge = Arc::new(Charge { bytes: AtomicU64::new(0), used: self.used.clone() });
        self.charges.lock().insert(id.clone(), charge.clone());
        Ok(Box::new(Metered { file, charge, limit: self.limit, overdraft }))
    }
}

impl BlockStore for LimitedStore {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        self.create_with_overdraft(id, 0)
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        self.inner.open(id)
    }

    fn local_path(&self, id: &BlockId) -> Option<PathBuf> {
        self.inner.local_path(id)
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        let _charge = self.charges.lock().remove(id);
        self.inner.remove(id)
    }

    fn stop(&self) {
        self.inner.stop();
    }
}

/// One block's part of the bytes used, given back on drop.
struct Charge {
    bytes: AtomicU64,
    used: Arc<AtomicU64>,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.used.fetch_sub(*self.bytes.get_mut(), SeqCst);
    }
}

struct Metered {
    file: Box<dyn Write + Send + Sync>,
    charge: Arc<Charge>,
    limit: u64,
    overdraft: u64,
}

impl Write for Metered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (wanted, most) = (bytes.len() as u64, self.limit.saturating_add(self.overdraft));
        let take = |used: u64| used.checked_add(wanted).filter(|&total| total <= most);
        if self.charge.used.fetch_update(SeqCst, SeqCst, take).is_err() {
            let cause = format!("the disk limit of {} bytes is reached", self.limit);
            return Err(io::Error::new(ErrorKind::QuotaExceeded, cause));
        }
        let outcome = self.file.write(bytes);
        let written = *outcome.as_ref().unwrap_or(&0) as u64;
        self.charge.bytes.fetch_add(written, SeqCst);
        self.charge.used.fetch_sub(wanted - written, SeqCst);
        outcome
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
