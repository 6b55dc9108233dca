//! Spark's block storage for one process: ids, levels, locks, a memory budget and local disk.
//!
//! A *block* is an immutable sequence of [`Chunk`]s, named by a [`BlockId`]. Its [`StorageLevel`]
//! says where it may live, and its [`BlockCodec`] turns a chunk into *sections* of bytes, which can
//! be read back one by one. A [`BlockManager`] holds the blocks, evicts them to stay inside its
//! budget, and reports them to a [`Master`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use bytes::Bytes;
//! use charcloth_storage_core::{
//!     BlockCodec, BlockId, BlockManager, BoxError, Chunk, Creation, StorageLevel,
//! };
//!
//! struct Text(String);
//!
//! impl Chunk for Text {
//!     fn memory_size(&self) -> usize {
//!         self.0.capacity()
//!     }
//! }
//!
//! struct Utf8;
//!
//! impl BlockCodec for Utf8 {
//!     fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
//!         let text = chunk.downcast_ref::<Text>().ok_or("not text")?;
//!         Ok(vec![text.0.clone().into()])
//!     }
//!
//!     fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
//!         let bytes = sections.into_iter().flatten().next().unwrap_or_default();
//!         Ok(Arc::new(Text(String::from_utf8(bytes.into())?)))
//!     }
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), BoxError> {
//! let manager = BlockManager::builder().memory(64 << 20).build()?;
//! let rdd = manager.new_rdd_id();
//! let id = BlockId::Rdd { rdd, partition: 0 };
//!
//! // Of all the tasks that ask for a block, one writes it and the rest wait to read it.
//! let reader = match manager.create(id, StorageLevel::MEMORY_AND_DISK, Arc::new(Utf8)).await? {
//!     Creation::Exists(reader) => reader,
//!     Creation::New(mut writer) => {
//!         writer.push(Arc::new(Text("tinder".into())))?;
//!         writer.finish()?.ok_or("the block did not fit")?
//!     }
//! };
//! let chunk = reader.chunk(0)?;
//! assert_eq!(chunk.downcast_ref::<Text>().ok_or("not text")?.0, "tinder");
//!
//! // A reader pins its block until it is dropped.
//! drop(reader);
//! manager.remove_rdd(rdd).await;
//! assert_eq!(manager.memory_used(), 0);
//! # Ok(())
//! # }
//! ```
//!
//! Only waiting for a lock or a node is `async`, and it needs no particular runtime. Everything
//! else, disk access included, runs on the caller's thread.
//!
//! The plug-in traits are [`BlockCodec`], [`BlockStore`], [`BlockTransfer`], [`EvictionPolicy`],
//! [`Master`] and [`ReplicationPolicy`].

mod chunk;
mod disk;
mod error;
mod group;
mod id;
#[cfg(test)]
mod interleavings;
mod level;
mod lock;
mod manager;
mod master;
mod memory;
mod repeats;
mod replication;
pub mod serial;
mod sync;
mod transfer;

pub use chunk::{BlockCodec, Chunk};
pub use disk::{
    BlockFile, BlockStore, DiskBlockManager, DiskStore, LimitedStore, ObjectBlockStore,
    PrivateFolder, TieredStore, create_private_folder, resolve_local_dirs,
};
pub use error::{BoxError, Result, StorageError};
pub use group::BlockGroup;
pub use id::BlockId;
pub use level::StorageLevel;
pub use lock::{BlockInfoManager, CreationLock, ReadGuard, WriteGuard};
pub use manager::{
    BlockChunks, BlockManager, BlockManagerBuilder, BlockReader, BlockServer, BlockSource,
    BlockWriter, Creation, Decommissioned, ExecutionMemory, MigrationSettings, RemoteChunks,
    UnstoredChunks, Upload,
};
pub use master::{
    BlockFilter, BlockManagerId, BlockManagerMaster, BlockStatus, Master, MemoryStatus, NodeInfo,
    NodeRole, StorageEndpoint,
};
pub use memory::{EvictionPolicy, GreedyDualSize, Lru};
pub use replication::{Peer, RandomReplication, ReplicationPolicy, ReplicationSettings};
pub use transfer::{
    BlockPart, BlockTransfer, InProcessTransfer, SerializedBlock, SerializedChunk, Shipment,
    ShipmentHeader,
};
