//! The handle that tasks read a broadcast through.

use std::fmt;
use std::panic::Location;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::RwLock;

use crate::blocking::wait_for;
use crate::{BroadcastDescriptor, BroadcastError, BroadcastManager, BroadcastValue, Result};

/// A read-only value that all nodes can read. Clones are cheap, and are destroyed together.
pub struct Broadcast<T> {
    shared: Arc<Shared<T>>,
}

struct Shared<T> {
    manager: Arc<BroadcastManager>,
    descriptor: BroadcastDescriptor,
    /// Weak, so that evicting the value's block really frees it.
    local: RwLock<Weak<T>>,
    destroyed_at: OnceLock<&'static Location<'static>>,
}

impl<T> Broadcast<T> {
    pub(crate) fn new(
        manager: Arc<BroadcastManager>,
        descriptor: BroadcastDescriptor,
        local: Weak<T>,
    ) -> Self {
        let (local, destroyed_at) = (RwLock::new(local), OnceLock::new());
        Self { shared: Arc::new(Shared { manager, descriptor, local, destroyed_at }) }
    }

    /// An id that no other broadcast has among the nodes of one master.
    pub fn id(&self) -> u64 {
        self.shared.descriptor.id
    }

    /// How many pieces the value was cut into.
    pub fn pieces(&self) -> usize {
        self.shared.descriptor.manifest.pieces as usize
    }

    /// What to ship to another node, so that it can [`attach`](BroadcastManager::attach).
    pub fn descriptor(&self) -> Result<BroadcastDescriptor> {
        self.ensure_alive()?;
        Ok(self.shared.descriptor.clone())
    }

    /// Removes every node's copies but the driver's. A node that reads it again fetches it again.
    pub async fn unpersist(&self) -> Result<()> {
        self.ensure_alive()?;
        self.shared.manager.unpersist(&self.shared.descriptor).await
    }

    /// Removes every copy, the driver's included. Any later use of this handle or its clones is an
    /// error that says where this was called.
    #[track_caller]
    pub fn destroy(&self) -> impl Future<Output = Result<()>> {
        let caller = Location::caller();
        async move {
            if self.shared.destroyed_at.set(caller).is_err() {
                return self.ensure_alive();
            }
            self.removal().await
        }
    }

    /// Removes every copy when it is awaited, and does no harm after [`destroy`](Self::destroy).
    /// It keeps neither this handle nor its node alive, so it can wait for the last handle to go.
    pub fn removal(&self) -> impl Future<Output = Result<()>> + Send + 'static + use<T> {
        self.shared.manager.removal(self.id())
    }

    fn ensure_alive(&self) -> Result<()> {
        match self.shared.destroyed_at.get() {
            Some(place) => Err(BroadcastError::Destroyed(self.id(), place)),
            None => Ok(()),
        }
    }
}

impl<T: BroadcastValue> Broadcast<T> {
    /// The value. While it is in this node's memory this takes a few atomic operations. Otherwise
    /// it blocks the thread, in async code too, until the value is read from disk or fetched.
    pub fn value(&self) -> Result<Arc<T>> {
        self.ensure_alive()?;
        let local = self.shared.local.read().upgrade();
        local.map_or_else(|| self.load(), Ok)
    }

    #[cold]
    fn load(&self) -> Result<Arc<T>> {
        let Shared { manager, descriptor, local, .. } = &*self.shared;
        let loaded = wait_for(manager.load(descriptor));
        // Being destroyed meanwhile is the better explanation of a missing piece.
        self.ensure_alive()?;
        let value = loaded.map_err(|cause| BroadcastError::Thread(self.id(), cause))??;
        *local.write() = Arc::downgrade(&value);
        Ok(value)
    }
}

impl<T> Clone for Broadcast<T> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone() }
    }
}

impl<T> fmt::Debug for Broadcast<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broadcast")
            .field("id", &self.id())
            .field("pieces", &self.pieces())
            .finish_non_exhaustive()
    }
}
