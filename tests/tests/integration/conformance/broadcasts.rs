use std::collections::HashMap;

use async_trait::async_trait;
use bytes::Bytes;
use charcloth_broadcast::{
    BroadcastDescriptor, BroadcastError, BroadcastFactory, BroadcastSettings, Manifest,
    TorrentBroadcastFactory,
};
use charcloth_storage_core::BlockManager;
use charcloth_tests::broadcast_factory;
use parking_lot::Mutex;

use super::assert_caught;

/// A torrent that remembers what it has fetched, and never forgets it.
#[derive(Default)]
struct Memoized {
    torrent: TorrentBroadcastFactory,
    fetched: Mutex<HashMap<u64, Vec<u8>>>,
}

#[async_trait]
impl BroadcastFactory for Memoized {
    async fn publish(
        &self,
        node: &BlockManager,
        id: u64,
        value: Bytes,
        settings: &BroadcastSettings,
    ) -> Result<Manifest, BroadcastError> {
        self.torrent.publish(node, id, value, settings).await
    }

    async fn fetch(
        &self,
        node: &BlockManager,
        wanted: &BroadcastDescriptor,
    ) -> Result<Vec<u8>, BroadcastError> {
        if let Some(value) = self.fetched.lock().get(&wanted.id()) {
            return Ok(value.clone());
        }
        let value = self.torrent.fetch(node, wanted).await?;
        self.fetched.lock().insert(wanted.id(), value.clone());
        Ok(value)
    }
}

#[test]
fn the_torrent_factory_conforms() {
    broadcast_factory::check(TorrentBroadcastFactory::default);
}

#[test]
fn a_factory_that_outlives_a_destroy_is_caught() {
    assert_caught("a destroyed broadcast cannot be fetched", || {
        broadcast_factory::check(Memoized::default);
    });
}
