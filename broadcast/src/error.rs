//! What can go wrong, grouped by what the caller should do next.

use std::io;
use std::panic::Location;

use charcloth_storage_core::{BlockId, BoxError, StorageError};

pub(crate) type Result<T> = std::result::Result<T, BroadcastError>;

/// A broadcast's failure. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BroadcastError {
    // Correct the program.
    /// The broadcast was used after [`destroy`](crate::Broadcast::destroy).
    #[error("broadcast {0} was used after it was destroyed at {1}")]
    Destroyed(u64, &'static Location<'static>),
    /// The broadcast was attached as another type than it was created with.
    #[error("broadcast {id} has the type {holds}, not {wanted}")]
    WrongType {
        /// The broadcast.
        id: u64,
        /// The type that it was created with.
        holds: String,
        /// The type that it was attached as.
        wanted: &'static str,
    },
    /// The block size is 0, or gives more pieces than can be numbered.
    #[error("spark.broadcast.blockSize is too small at {0} bytes")]
    BlockSizeTooSmall(u64),
    /// The value could not be turned into bytes.
    #[error("cannot create broadcast {0}: {1}")]
    Encode(u64, BoxError),
    /// The bytes could not be turned into a value.
    #[error("cannot read broadcast {0}: {1}")]
    Decode(u64, BoxError),

    // Broadcast the value again, since nothing recomputes it.
    /// No node could supply a piece.
    #[error("no node could supply {piece} of broadcast {id}: {}", reasons(.failures))]
    MissingPiece {
        /// The broadcast.
        id: u64,
        /// The piece's block.
        piece: BlockId,
        /// What went wrong with each holder that was asked.
        failures: Vec<String>,
    },

    // The cause says whether to try again.
    /// A block could not be stored, or the master could not be reached.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// The thread that fetches a value could not be started.
    #[error("cannot start a thread to read broadcast {0}: {1}")]
    Thread(u64, io::Error),
    /// A user's own [`BroadcastFactory`](crate::BroadcastFactory) failed.
    #[error("the broadcast factory failed: {0}")]
    Factory(BoxError),
}

fn reasons(failures: &[String]) -> String {
    if failures.is_empty() { "none holds it".to_owned() } else { failures.join("; ") }
}
