use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use charcloth_broadcast::*;
use charcloth_storage_core::BlockManager;
use futures::FutureExt;
use parking_lot::Mutex;

use crate::support::*;

/// Keeps values where all nodes can reach them, as a shared file system would.
#[derive(Default)]
struct Shelf {
    values: Mutex<HashMap<u64, Vec<u8>>>,
    stalls: bool,
}

#[async_trait]
impl BroadcastFactory for Shelf {
    async fn publish(
        &self,
        _: &BlockManager,
        id: u64,
        bytes: Bytes,
        _: &BroadcastSettings,
    ) -> Result<Manifest, BroadcastError> {
        self.values.lock().insert(id, bytes.to_vec());
        if self.stalls {
            std::future::pending::<()>().await;
        }
        Ok(Manifest { pieces: 1, details: Vec::new() })
    }

    async fn fetch(
        &self,
        _: &BlockManager,
        wanted: &BroadcastDescriptor,
    ) -> Result<Vec<u8>, BroadcastError> {
        let bytes = self.values.lock().get(&wanted.id()).cloned();
        bytes.ok_or_else(|| BroadcastError::Factory("not on the shelf".into()))
    }

    fn withdraw(&self, id: u64) {
        self.values.lock().remove(&id);
    }
}

#[test]
fn a_custom_factory_carries_the_value_until_it_is_destroyed() {
    let driver = Node::driver_with(PLENTY, SMALL_PIECES, Arc::new(Shelf::default()));
    let executor = driver.executor(PLENTY);
    let shared = driver.broadcast(noise(2500));
    let remote = executor.attach(&shared);
    assert_eq!((shared.pieces(), &*remote.value().unwrap()), (1, &noise(2500)));
    assert_eq!(driver.wire.take_requests(), []);

    block_on(shared.destroy()).unwrap();
    let error = remote.value().unwrap_err();
    assert_eq!(error.to_string(), "the broadcast factory failed: not on the shelf");
    driver.assert_all_empty();
}

#[test]
fn a_cancelled_creation_is_withdrawn() {
    let shelf = Arc::new(Shelf { stalls: true, ..Shelf::default() });
    let driver = Node::driver_with(PLENTY, SMALL_PIECES, shelf.clone());
    assert!(driver.manager.broadcast(Arc::new(1)).now_or_never().is_none());
    assert!(shelf.values.lock().is_empty());
}
