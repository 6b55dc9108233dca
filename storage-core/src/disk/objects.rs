//! An object store as a block store.

mod client;
mod object;

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::time::Duration;

use object_store::ObjectStore;
use object_store::path::Path;
use parking_lot::Mutex;
use uuid::Uuid;

use crate::{BlockFile, BlockId, BlockStore, Result, StorageError};
use client::Client;
use object::{Download, Object, Upload};

/// Keeps each block in an object of its own, which goes when the block does or the store stops.
///
/// A call blocks its thread while the I/O runs on a thread of the store's. So give it a client that
/// async code does not use too: their shared connections would wait for the blocked thread.
pub struct ObjectBlockStore {
    client: Arc<Client>,
    folder: Path,
    /// `None` once it has stopped.
    objects: Mutex<Option<HashMap<BlockId, Arc<Object>>>>,
}

impl ObjectBlockStore {
    /// A time limit that suits a cloud's store.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// Keeps its objects under `folder`, which other stores may share. A call fails once it has
    /// taken `timeout`.
    pub fn new(store: Arc<dyn ObjectStore>, folder: Path, timeout: Duration) -> Result<Self> {
        let client = Arc::new(Client::start(store, timeout).map_err(StorageError::Thread)?);
        Ok(Self { client, folder, objects: Mutex::new(Some(HashMap::new())) })
    }
}

impl BlockStore for ObjectBlockStore {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        // Each write has a name of its own, so a late deletion never takes a block's successor.
        let path = self.folder.clone().join(format!("{id}.{}", Uuid::new_v4().simple()));
        let object = Arc::new(Object::new(self.client.clone(), path));
        let mut objects = self.objects.lock();
        let objects = objects.as_mut().ok_or_else(|| io::Error::other(StorageError::Stopped))?;
        objects.insert(id.clone(), object.clone()).into_iter().for_each(Object::delete);
        Ok(Box::new(Upload(object)))
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        let object = self.objects.lock().as_ref().and_then(|objects| objects.get(id).cloned());
        Ok(Box::new(Download::of(object.ok_or(ErrorKind::NotFound)?)))
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        let mut objects = self.objects.lock();
        objects.as_mut().and_then(|all| all.remove(id)).into_iter().for_each(Object::delete);
        Ok(())
    }

    fn stop(&self) {
        let Some(objects) = self.objects.lock().take() else { return };
        objects.into_values().for_each(Object::delete);
        if let Err(error) = self.client.finish_deleting() {
            tracing::warn!("some blocks may be left under '{}': {error}", self.folder);
        }
    }
}

impl Drop for ObjectBlockStore {
    fn drop(&mut self) {
        self.stop();
    }
}
