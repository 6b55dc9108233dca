//! A piece as a block: one chunk of one section.

use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{
    BlockCodec, BlockId, BlockManager, BoxError, Chunk, StorageError, StorageLevel,
};
use twox_hash::XxHash3_64;

pub(super) fn checksum(piece: &[u8]) -> u64 {
    XxHash3_64::oneshot(piece)
}

/// Stores and reports a piece. The store copies it, so evicting it frees just what it was charged.
pub(super) fn store(blocks: &BlockManager, id: BlockId, piece: Bytes) -> Result<(), StorageError> {
    let level = StorageLevel::MEMORY_AND_DISK_SER;
    blocks.put(id, level, Arc::new(PieceCodec), &[Arc::new(Piece(piece))])?;
    Ok(())
}

pub(super) async fn read(
    blocks: &BlockManager,
    id: &BlockId,
) -> Result<Option<Bytes>, StorageError> {
    let chunk = blocks.get(id).await?.map(|reader| reader.chunk(0)).transpose()?;
    Ok(chunk.and_then(|chunk| Some(chunk.downcast_ref::<Piece>()?.0.clone())))
}

struct Piece(Bytes);

impl Chunk for Piece {
    fn memory_size(&self) -> usize {
        self.0.len()
    }
}

struct PieceCodec;

impl BlockCodec for PieceCodec {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        Ok(vec![chunk.downcast_ref::<Piece>().ok_or("not a piece")?.0.clone()])
    }

    fn decode(&self, mut sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Ok(Arc::new(Piece(sections.pop().flatten().ok_or("the piece has no bytes")?)))
    }
}
