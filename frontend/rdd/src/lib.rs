//! Spark's RDDs: typed, lazy collections in partitions, which are cached as blocks and computed
//! again from their lineage when those are lost.
//!
//! Most programs use this through `charcloth::Context`. Alone, it needs no DataFusion:
//!
//! ```
//! use charcloth_cleaner::ContextCleaner;
//! use charcloth_rdd::RddContext;
//! use charcloth_storage_core::BlockManager;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let blocks = BlockManager::builder().memory(64 << 20).build()?;
//! let cleaner = ContextCleaner::start(Default::default(), Vec::new())?;
//! let ctx = RddContext::builder().build(blocks, cleaner)?;
//!
//! let lines = ctx.parallelize(["to be or", "not to be"], 2);
//! let words = lines.flat_map(|line, out| out.extend(line.split(' ').map(String::from))).cache();
//! let counts = words.map(|word| (word.clone(), 1)).reduce_by_key(|a, b| a + b);
//! let commonest = counts.sort_by(|(word, count)| (-count, word.clone())).first().await?;
//! assert_eq!(commonest, Some(("be".to_owned(), 2)));
//! assert_eq!(words.storage_info().await?.cached_partitions, 2);
//! # Ok(())
//! # }
//! ```
//!
//! The plug-in traits are [`Partitioner`], [`RecordCodec`], [`StageRunner`], [`Executors`] and
//! [`ObjectStores`].

mod accumulator;
mod action;
mod broadcast;
mod builder;
mod cluster;
mod context;
mod error;
mod files;
mod lineage;
mod partitioner;
mod rdd;
mod record;
mod run;
mod settings;
mod shuffle;
mod sink;
mod source;
mod store;
mod transform;

pub use accumulator::{Accumulate, Accumulator};
pub use broadcast::{Broadcast, BroadcastRef};
pub use builder::{Builders, Product, Recipe};
use charcloth_storage_core::StorageLevel;
pub use cluster::{Executors, RemoteStage, RemoteTask};
pub use context::{RddContext, RddContextBuilder};
pub use error::{RddError, Result};
pub use files::ObjectStores;
pub use lineage::{PersistedRdd, RddInfo};
pub use partitioner::{Partitioner, Partitioning};
pub use rdd::Rdd;
pub use record::{Key, Portable, Record, Storable};
pub use run::{Job, Stage, StageKind, StageRunner, Task, ThreadRunner};
pub use settings::RddSettings;
pub use sink::Output;
pub use store::RecordCodec;
pub use transform::Partition;
