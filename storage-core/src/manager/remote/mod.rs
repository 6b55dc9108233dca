//! A node's dealings with other nodes.

mod fetch;
mod holders;
mod migrate;
mod peers;
mod receive;
mod replicate;
mod server;

pub use fetch::RemoteChunks;
pub use migrate::{Decommissioned, MigrationSettings};
pub(super) use peers::Peers;
pub use server::{BlockServer, Upload};
