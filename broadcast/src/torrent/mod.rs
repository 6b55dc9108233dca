//! Spark's `TorrentBroadcast`.
//!
//! Every reader takes the pieces in an order of its own, and serves each one as soon as it has it.
//! So readers soon hold different pieces, and get most of the rest from one another.

mod download;
mod piece;

use async_trait::async_trait;
use bytes::Bytes;
use charcloth_storage_core::{BlockId, BlockManager, serial};
use serde::{Deserialize, Serialize};

use crate::{
    BroadcastDescriptor, BroadcastError, BroadcastFactory, BroadcastSettings, Manifest, Result,
};
use download::Download;

/// Cuts a value into pieces, which nodes fetch from one another before they ask the driver.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TorrentBroadcastFactory;

#[derive(Serialize, Deserialize)]
struct Details {
    compressed: bool,
    /// One for each piece, or none at all.
    checksums: Vec<u64>,
}

#[async_trait]
impl BroadcastFactory for TorrentBroadcastFactory {
    async fn publish(
        &self,
        blocks: &BlockManager,
        id: u64,
        bytes: Bytes,
        settings: &BroadcastSettings,
    ) -> Result<Manifest> {
        let packed = settings.compress.then(|| serial::compress(&bytes)).flatten();
        let mut details = Details { compressed: packed.is_some(), checksums: Vec::new() };
        let mut rest = packed.map_or(bytes, Bytes::from);
        let pieces = count_pieces(rest.len(), settings.block_size)?;
        for index in 0..pieces {
            let piece = rest.split_to(settings.block_size.min(rest.len() as u64) as usize);
            // Just before the store copies the piece, so that it is fetched into the CPU cache once.
            details.checksums.extend(settings.checksum.then(|| piece::checksum(&piece)));
            piece::store(blocks, BlockId::broadcast_piece(id, index), piece)?;
        }
        let details = serial::to_bytes(&details).map_err(|e| BroadcastError::Encode(id, e))?;
        Ok(Manifest { pieces, details })
    }

    async fn fetch(
        &self,
        blocks: &BlockManager,
        broadcast: &BroadcastDescriptor,
    ) -> Result<Vec<u8>> {
        let unreadable = |cause| BroadcastError::Decode(broadcast.id, cause);
        let Details { compressed, checksums } =
            serial::from_bytes(&broadcast.manifest.details).map_err(unreadable)?;
        let bytes = Download { blocks, broadcast, checksums }.all_pieces().await?.concat();
        if compressed { serial::decompress(&bytes).map_err(unreadable) } else { Ok(bytes) }
    }
}

/// An empty value has a piece too, so that readers notice its removal like any other's.
fn count_pieces(len: usize, block_size: u64) -> Result<u32> {
    let pieces = (block_size > 0).then(|| (len as u64).div_ceil(block_size).max(1));
    pieces.and_then(|n| n.try_into().ok()).ok_or(BroadcastError::BlockSizeTooSmall(block_size))
}
