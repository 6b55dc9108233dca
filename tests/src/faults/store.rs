//! A store whose calls fail, and whose files are damaged, when the saboteur says so.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use charcloth::storage::{BlockFile, BlockId, BlockStore, DiskStore};

use super::{Fault, Saboteur};

/// A store, or one of its writers or open blocks.
pub(super) struct Faulty<T> {
    inner: T,
    /// `None` in the object store.
    disk: Option<Arc<DiskStore>>,
    saboteur: Arc<Saboteur>,
}

impl Faulty<Arc<dyn BlockStore>> {
    pub fn disk(disk: DiskStore, saboteur: Arc<Saboteur>) -> Self {
        let disk = Arc::new(disk);
        Self { inner: disk.clone(), disk: Some(disk), saboteur }
    }

    pub fn object_store(store: impl BlockStore + 'static, saboteur: Arc<Saboteur>) -> Self {
        Self { inner: Arc::new(store), disk: None, saboteur }
    }
}

impl<T> Faulty<T> {
    fn around<U>(&self, inner: U) -> Box<Faulty<U>> {
        Box::new(Faulty { inner, disk: self.disk.clone(), saboteur: self.saboteur.clone() })
    }

    fn survive(&self, on_disk: &[Fault]) -> io::Result<()> {
        let in_object_store = [Fault::ObjectStoreDown, Fault::ObjectStoreError];
        let faults = if self.disk.is_some() { on_disk } else { &in_object_store };
        match faults.iter().find(|&&fault| self.saboteur.strikes(fault)) {
            Some(Fault::FullDisk) => Err(ErrorKind::StorageFull.into()),
            Some(fault) => Err(io::Error::other(format!("{fault:?}"))),
            None => Ok(()),
        }
    }
}

impl BlockStore for Faulty<Arc<dyn BlockStore>> {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        self.survive(&[Fault::CreateError])?;
        Ok(self.around(self.inner.create(id)?))
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        self.survive(&[Fault::OpenError])?;
        let path = self.disk.as_ref().map(|disk| disk.folders().path(id));
        let file = path.as_ref().and_then(|path| File::options().write(true).open(path).ok());
        if let Some(path) = path.filter(|_| file.is_some()) {
            if self.saboteur.strikes(Fault::Deleted) {
                fs::remove_file(path)?;
            } else if self.saboteur.strikes(Fault::DirectoryGone) {
                self.saboteur.take_away(path.ancestors().nth(3).expect("a local directory"));
            }
        }
        Ok(self.around((self.inner.open(id)?, file)))
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        self.survive(&[Fault::RemoveError])?;
        self.inner.remove(id)
    }

    fn stop(&self) {
        self.inner.stop();
    }
}

impl Write for Faulty<Box<dyn Write + Send + Sync>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.survive(&[Fault::FullDisk, Fault::WriteError])?;
        self.inner.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.survive(&[Fault::FlushError])?;
        self.inner.flush()
    }
}

/// An open block, and its file for damaging.
impl BlockFile for Faulty<(Box<dyn BlockFile>, Option<File>)> {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.survive(&[Fault::ReadError])?;
        let (block, file) = &self.inner;
        if let Some(mut file) = file.as_ref().filter(|_| !range.is_empty()) {
            let at = fastrand::Rng::with_seed(range.start).u64(range.clone());
            let byte = block.read(at..at + 1)?[0];
            if self.saboteur.strikes(Fault::Truncated) {
                file.set_len(at)?;
            } else if self.saboteur.strikes(Fault::BitFlipped) {
                file.seek(SeekFrom::Start(at))?;
                file.write_all(&[byte ^ (1 << (at % 8))])?;
            }
        }
        block.read(range)
    }
}
