//! Blocks outside memory: the store plug-in, the local default, and the format of a block's bytes.

mod block_store;
mod folders;
mod format;
mod index;
mod local_dirs;
mod store;

pub use block_store::{BlockFile, BlockStore};
pub use folders::DiskBlockManager;
pub(crate) use format::{DiskBlock, DiskReader, DiskWriter, Layout};
pub use local_dirs::resolve_local_dirs;
pub use store::DiskStore;
