//! What can go wrong, grouped by what the caller should do next.

use std::io;
use std::path::PathBuf;

use crate::{BlockId, BlockManagerId, StorageLevel};

/// An error from a plug-in.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A result whose error is a [`StorageError`] unless stated.
pub type Result<T, E = StorageError> = std::result::Result<T, E>;

/// A storage failure. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StorageError {
    // Correct the input.
    /// The text is not the name of a block.
    #[error("'{0}' is not a block name, such as rdd_1_0 or broadcast_2_piece0")]
    UnknownBlockName(String),
    /// The text is not the name of a block manager.
    #[error("'{0}' is not a block manager's name")]
    UnknownNodeName(String),
    /// The text is not the name of a storage level.
    #[error("unknown storage level '{0}'; expected one of {names}", names = level_names())]
    UnknownLevel(String),
    /// A level asks for too many copies.
    #[error("a storage level keeps at most {max} copies, not {0}", max = StorageLevel::MAX_REPLICATION)]
    TooManyCopies(u8),
    /// The level has nowhere to keep a block.
    #[error("cannot store at {0}: a level needs memory or disk, and at least one copy")]
    InvalidLevel(StorageLevel),
    /// The settings cannot work.
    #[error("invalid storage settings: {0}")]
    InvalidSettings(&'static str),
    /// A local directory cannot hold blocks.
    #[error("cannot use local directory '{path}': {cause}", path = .0.display(), cause = .1)]
    LocalDirectory(PathBuf, io::Error),
    /// A store's thread could not be started.
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    /// The block has no chunk with this index.
    #[error("block {0} has no chunk {1}")]
    NoSuchChunk(BlockId, usize),
    /// The chunk has no section with this index.
    #[error("the chunk of block {0} has no section {1}")]
    NoSuchSection(BlockId, usize),
    /// The block came from another node, and nobody has said how to decode it.
    #[error("block {0} came from another node without a codec; open it with get_as or create")]
    NoCodec(BlockId),

    // Nothing was stored: carry on without the block.
    /// The node is being decommissioned.
    #[error("this node is being decommissioned, and takes no new blocks")]
    Leaving,
    /// The codec could not encode a chunk.
    #[error("cannot encode block {0}: {1}")]
    Encode(BlockId, BoxError),
    /// The store could not write the block.
    #[error("cannot write block {0}: {1}")]
    Write(BlockId, io::Error),
    /// The writer was used after it had failed.
    #[error("block {0} was abandoned after an earlier error")]
    Abandoned(BlockId),

    // The block has been forgotten: compute it again.
    /// The store could not read the block.
    #[error("cannot read block {0}: {1}")]
    Read(BlockId, io::Error),
    /// The stored bytes are not those that were written.
    #[error("block {0} is corrupt: {1}")]
    Corrupt(BlockId, &'static str),
    /// The codec could not decode a chunk.
    #[error("cannot decode block {0}: {1}")]
    Decode(BlockId, BoxError),
    /// A remote read failed part-way, and no replica could supply the rest.
    #[error("block {0} was lost while it was being read from {1}: {2}")]
    Interrupted(Box<BlockId>, BlockManagerId, BoxError),

    // The other side is gone.
    /// The block manager has been stopped.
    #[error("the block manager has stopped")]
    Stopped,
    /// The block transfer knows no such node.
    #[error("{0} has stopped, or does not share this node's block transfer")]
    UnknownNode(BlockManagerId),
    /// A call to the master or to another node failed.
    #[error("a call to another node failed: {0}")]
    Unreachable(BoxError),
}

impl StorageError {
    /// Whether a read found the block damaged, so that it must be computed again.
    pub fn is_block_lost(&self) -> bool {
        matches!(
            self,
            Self::Read(..) | Self::Corrupt(..) | Self::Decode(..) | Self::Interrupted(..)
        )
    }
}

fn level_names() -> String {
    StorageLevel::NAMED.map(|(name, _)| name).join(", ")
}
