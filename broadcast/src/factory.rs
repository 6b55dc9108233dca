//! The plug-in that moves a value's bytes from its driver to other nodes.

use async_trait::async_trait;
use bytes::Bytes;
use charcloth_storage_core::BlockManager;

use crate::{BroadcastDescriptor, BroadcastSettings, Manifest, Result};

/// Publishes and fetches serialized values. The nodes of one master use the same kind of factory.
///
/// The [`BroadcastManager`](crate::BroadcastManager) does the rest: it serializes, keeps one
/// decoded value on each node, and removes every `broadcast_{id}_{field}` block that a factory stores.
#[async_trait]
pub trait BroadcastFactory: Send + Sync {
    /// Makes `bytes` available to all nodes, from the driver's `blocks`.
    ///
    /// `bytes` may be the value's own buffer, so keeping them uncopied keeps the value in memory.
    async fn publish(
        &self,
        blocks: &BlockManager,
        id: u64,
        bytes: Bytes,
        settings: &BroadcastSettings,
    ) -> Result<Manifest>;

    /// Gets the bytes back on the node that `blocks` belongs to, which may be the driver.
    ///
    /// This is polled outside any runtime, so a factory that needs one brings its own.
    async fn fetch(
        &self,
        blocks: &BlockManager,
        broadcast: &BroadcastDescriptor,
    ) -> Result<Vec<u8>>;

    /// Frees whatever [`publish`](Self::publish) kept outside the block managers. It may be called
    /// more than once, and from `Drop` after a failed or cancelled creation, so it must not wait.
    fn withdraw(&self, _id: u64) {}
}
