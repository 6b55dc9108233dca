//! The plug-in that keeps the bytes of blocks that are not in memory.

use std::fmt;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use bytes::Bytes;

use crate::BlockId;

/// Keeps one run of bytes for each block. Framing and checksums are the block manager's job.
///
/// Calls are made on the threads that put and read blocks, outside every mutex.
pub trait BlockStore: Send + Sync {
    /// Starts a block, replacing any of that name. It is complete once the writer is flushed.
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>>;

    /// Like [`create`](Self::create), for a block that is leaving memory. Others are waiting for its
    /// room, so this must not wait for a network.
    fn create_for_eviction(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        self.create(id)
    }

    /// Opens a complete block. An unknown block is an error.
    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>>;

    /// The file that holds a complete block's bytes as they were written, for other nodes on this
    /// host to read. The default is none, so that they are sent the bytes.
    fn local_path(&self, _id: &BlockId) -> Option<PathBuf> {
        None
    }

    /// Removes a block, complete or not. Removing an unknown block does nothing.
    fn remove(&self, id: &BlockId) -> io::Result<()>;

    /// Frees everything that the store holds, because its block manager has stopped. Blocks that
    /// were still locked are removed afterwards.
    fn stop(&self);
}

impl fmt::Debug for dyn BlockStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BlockStore")
    }
}

/// An open block, which several threads may read at once.
pub trait BlockFile: Send + Sync {
    /// Reads exactly this range, or fails.
    fn read(&self, range: Range<u64>) -> io::Result<Bytes>;
}
