//! Gathering a broadcast's pieces on one node.

use bytes::Bytes;
use charcloth_storage_core::{BlockId, BlockManager, BlockManagerId, BoxError};

use super::piece;
use crate::{BroadcastDescriptor, BroadcastError, Result};

pub(super) struct Download<'a> {
    pub(super) blocks: &'a BlockManager,
    pub(super) broadcast: &'a BroadcastDescriptor,
    pub(super) checksums: Vec<u64>,
}

impl Download<'_> {
    /// The pieces in their own order, having been fetched in a random one.
    pub(super) async fn all_pieces(&self) -> Result<Vec<Bytes>> {
        let mut order: Vec<u32> = (0..self.broadcast.manifest.pieces).collect();
        fastrand::shuffle(&mut order);
        let mut pieces = vec![Bytes::new(); order.len()];
        for index in order {
            pieces[index as usize] = self.piece(index).await?;
        }
        Ok(pieces)
    }

    async fn piece(&self, index: u32) -> Result<Bytes> {
        let id = BlockId::broadcast_piece(self.broadcast.id, index);
        let mut failures = Vec::new();
        match piece::read(self.blocks, &id).await {
            Ok(Some(piece)) => return Ok(piece),
            Ok(None) => {}
            Err(error) => failures.push(format!("this node: {error}")),
        }
        for holder in self.holders(&id).await? {
            match self.fetch(&holder, &id, self.checksums.get(index as usize)).await {
                Ok(piece) => {
                    if let Err(error) = piece::store(self.blocks, id, piece.clone()) {
                        tracing::warn!("{error}; this node will not serve it");
                    }
                    return Ok(piece);
                }
                Err(error) => {
                    tracing::warn!("cannot fetch {id} from {holder}: {error}");
                    failures.push(format!("{holder}: {error}"));
                }
            }
        }
        Err(BroadcastError::MissingPiece { id: self.broadcast.id, piece: id, failures })
    }

    /// The other nodes that hold a piece, nearest first but with the driver last.
    async fn holders(&self, id: &BlockId) -> Result<Vec<BlockManagerId>> {
        let mut holders = self.blocks.master().nearest_locations(id, self.blocks.id()).await?;
        holders.retain(|holder| holder != self.blocks.id());
        holders.sort_by_key(|holder| *holder == self.broadcast.driver);
        Ok(holders)
    }

    async fn fetch(
        &self,
        holder: &BlockManagerId,
        id: &BlockId,
        checksum: Option<&u64>,
    ) -> std::result::Result<Bytes, BoxError> {
        let block = self.blocks.transfer().fetch(holder, id).await?;
        let block = block.ok_or("it no longer holds the piece")?;
        let piece = block.into_iter().flatten().next().ok_or("its reply was empty")?;
        if checksum.is_some_and(|expected| *expected != piece::checksum(&piece)) {
            return Err("the piece's checksum does not match".into());
        }
        Ok(piece)
    }
}
