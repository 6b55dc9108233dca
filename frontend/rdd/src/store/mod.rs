//! Keeping records: as chunks of blocks, and as checkpoint files.

mod cache;
mod checkpoint;
mod chunker;
mod codec;
mod persist;
mod remote;
mod tally;
mod visibility;

pub(crate) use cache::Cache;
pub(crate) use checkpoint::{Checkpoint, Checkpoints};
pub(crate) use chunker::{Chunker, Records};
pub use codec::RecordCodec;
pub(crate) use codec::{Packer, Postcard, read_chunks};
pub(crate) use remote::Undecoded;
pub(crate) use tally::{Found, Tally, Visit};
pub(crate) use visibility::{Visibility, Visible};
