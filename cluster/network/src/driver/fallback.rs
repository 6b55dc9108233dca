//! An object store as a block store.
//!
//! The fallback is an ordinary node in the driver's process, with this for its disk and no memory.
//! So its blocks are found, read, checked and removed like any others.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use charcloth_storage_core::{BlockFile, BlockId, BlockStore};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use tokio::sync::watch;
use uuid::Uuid;

use crate::runtime::wait_for;

pub(super) struct FallbackStore {
    store: Arc<dyn ObjectStore>,
    folder: Path,
    /// Each write has a name of its own, so a late deletion never takes a block's successor.
    objects: Mutex<HashMap<BlockId, Path>>,
    /// Each deletion under way holds a receiver.
    deleting: watch::Sender<()>,
    timeout: Duration,
    io: Handle,
}

impl FallbackStore {
    pub(super) fn new(
        store: Arc<dyn ObjectStore>,
        folder: Path,
        timeout: Duration,
        io: Handle,
    ) -> Self {
        Self { store, folder, objects: Mutex::default(), deleting: Default::default(), timeout, io }
    }

    /// In the background, because blocks are removed from `Drop` and on the I/O threads.
    fn delete(&self, path: Path) {
        let (store, under_way) = (self.store.clone(), self.deleting.subscribe());
        self.io.spawn(async move {
            match store.delete(&path).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => tracing::warn!("cannot delete {path} from {store}: {error}"),
            }
            drop(under_way);
        });
    }
}

impl BlockStore for FallbackStore {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        self.remove(id)?;
        let path = self.folder.clone().join(format!("{id}.{}", Uuid::new_v4().simple()));
        self.objects.lock().insert(id.clone(), path.clone());
        let upload = Some(BufWriter::new(self.store.clone(), path));
        Ok(Box::new(Upload { upload: Mutex::new(upload), io: self.io.clone() }))
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        let path = self.objects.lock().get(id).cloned().ok_or(io::ErrorKind::NotFound)?;
        Ok(Box::new(Object { store: self.store.clone(), path, io: self.io.clone() }))
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        if let Some(path) = self.objects.lock().remove(id) {
            self.delete(path);
        }
        Ok(())
    }

    fn stop(&self) {
        self.objects.lock().drain().for_each(|(_, path)| self.delete(path));
        let deleting = self.deleting.clone();
        if wait_for(&self.io, self.timeout, async move { deleting.closed().await }).is_none() {
            tracing::warn!("some blocks may be left under {} in {}", self.folder, self.store);
        }
    }
}

struct Upload {
    /// `None` once it has been completed. The mutex only makes this `Sync`.
    upload: Mutex<Option<BufWriter>>,
    io: Handle,
}

impl Upload {
    fn take(&mut self) -> io::Result<BufWriter> {
        self.upload.get_mut().take().ok_or_else(|| io::Error::other("the upload has ended"))
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (mut upload, copy) = (self.take()?, Bytes::copy_from_slice(bytes));
        let (upload, outcome) = run(&self.io, async {
            let outcome = upload.put(copy).await;
            Ok((upload, outcome))
        })?;
        *self.upload.get_mut() = Some(upload);
        Ok(outcome.map(|()| bytes.len())?)
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut upload = self.take()?;
        run(&self.io, async move { upload.shutdown().await })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Ok(mut upload) = self.take() {
            self.io.spawn(async move { upload.abort().await });
        }
    }
}

struct Object {
    store: Arc<dyn ObjectStore>,
    path: Path,
    io: Handle,
}

impl BlockFile for Object {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        // Object stores refuse an empty range.
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let (store, path) = (self.store.clone(), self.path.clone());
        run(&self.io, async move { Ok(store.get_range(&path, range).await?) })
    }
}

/// The store has time limits of its own.
fn run<T: Send + 'static>(
    io: &Handle,
    call: impl Future<Output = io::Result<T>> + Send + 'static,
) -> io::Result<T> {
    wait_for(io, Duration::MAX, call).ok_or_else(|| io::Error::other("the driver has stopped"))?
}
