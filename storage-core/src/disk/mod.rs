//! Blocks outside memory: the store plug-in, the local default, and the format of a block's bytes.

mod block_store;
mod folders;
mod format;
mod index;
mod limit;
mod local_dirs;
mod objects;
mod private_folder;
mod rest;
mod store;
mod tiers;

pub use block_store::{BlockFile, BlockStore};
pub use folders::DiskBlockManager;
pub(crate) use format::{Create, DiskBlock, DiskReader, DiskWriter, Layout};
pub use limit::LimitedStore;
pub use local_dirs::resolve_local_dirs;
pub use objects::ObjectBlockStore;
pub use private_folder::{PrivateFolder, create_private_folder};
pub use store::DiskStore;
pub use tiers::TieredStore;
