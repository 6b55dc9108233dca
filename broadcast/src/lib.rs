//! Broadcast variables: a read-only value that every node fetches once, and its tasks share.
//!
//! Each node has one [`BroadcastManager`]. The node that creates a value is its *driver*. The
//! others get a small [`BroadcastDescriptor`], and fetch the value when they first read it.
//!
//! ```
//! use std::collections::HashMap;
//! use std::sync::Arc;
//!
//! use charcloth_broadcast::{BroadcastManager, BroadcastSettings, TorrentBroadcastFactory};
//! use charcloth_storage_core::{BlockManager, BoxError};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), BoxError> {
//! let first = BlockManager::builder().build()?;
//! let second = BlockManager::builder().peer_of(&first).build()?;
//! let [driver, executor] = [first, second].map(|blocks| {
//!     let factory = Arc::new(TorrentBroadcastFactory::default());
//!     BroadcastManager::new(blocks, BroadcastSettings::default(), factory)
//! });
//!
//! let rates = driver.broadcast(Arc::new(HashMap::from([(978, 1.08)]))).await?;
//! let remote = executor.attach::<HashMap<i32, f64>>(rates.descriptor()?);
//! assert_eq!(remote.value()?[&978], 1.08);
//!
//! rates.destroy().await?;
//! assert!(rates.value().is_err());
//! # Ok(())
//! # }
//! ```
//!
//! Dropping a handle removes nothing. [`Broadcast::removal`] is for whoever watches the last one.
//!
//! The plug-in trait is [`BroadcastFactory`], and its default is [`TorrentBroadcastFactory`].

mod blocking;
mod creation;
mod descriptor;
mod error;
mod factory;
mod handle;
mod manager;
mod settings;
mod torrent;
mod value;

pub use descriptor::{BroadcastDescriptor, Manifest};
pub use error::BroadcastError;
use error::Result;
pub use factory::BroadcastFactory;
pub use handle::Broadcast;
pub use manager::BroadcastManager;
pub use settings::BroadcastSettings;
pub use torrent::TorrentBroadcastFactory;
pub use value::BroadcastValue;
