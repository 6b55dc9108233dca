//! Apache Spark's storage system for Rust, on Arrow and DataFusion.
//!
//! A [`Context`] is a DataFusion session whose tables and frames can be cached as in Spark: in
//! encoded columns, in memory or on disk, within one memory budget. A cache never changes an answer.
//!
//! ```no_run
//! use charcloth::prelude::*;
//!
//! # async fn example() -> charcloth::Result<()> {
//! let ctx = Context::builder().memory("4g").build().await?;
//!
//! // By name: the table stays cached until it is uncached.
//! ctx.register_parquet("orders", "orders/", Default::default()).await?;
//! ctx.sql("CACHE TABLE orders").await?;
//! ctx.sql("SELECT count(*) FROM orders WHERE total > 100").await?.show().await?;
//!
//! // By handle: filled on first use, and freed with the last frame that is built on it.
//! let sales = ctx.read_parquet("sales/", Default::default()).await?;
//! let sales = sales.persist(StorageLevel::MEMORY_ONLY)?;
//! sales.clone().filter(col("region").eq(lit("north")))?.show().await?;
//!
//! ctx.sql("SHOW CACHE").await?.show().await?;
//!
//! // RDDs of your own types live in the same budget.
//! let lines = ctx.text_file("corpus/").cache();
//! let errors = lines.filter(|line| line.contains("ERROR")).count().await?;
//! # Ok(())
//! # }
//! ```
//!
//! [`ContextBuilder`] takes settings and plug-ins, and [`Context::attach`] adds caching to a session
//! that you already have. The feature `cluster` lets it run on executors, `ui` serves a status page,
//! and `cli` builds the `charcloth` command. All are on by default, and a library can leave them out.

mod block_stores;
mod bridge;
mod builder;
mod context;
mod error;
#[cfg(feature = "cluster")]
mod member;
mod memory_pool;
mod rdds;
mod session;
mod settings;
mod spills;
mod stores;
mod tables;
#[cfg(feature = "ui")]
mod ui;

pub use charcloth_broadcast as broadcast;
pub use charcloth_cleaner as cleaner;
#[cfg(feature = "cluster")]
pub use charcloth_cluster as cluster;
pub use charcloth_dataset as dataset;
pub use charcloth_files as files;
pub use charcloth_journal as journal;
pub use charcloth_rdd as rdd;
pub use charcloth_storage_columnar as columnar;
pub use charcloth_storage_core as storage;
pub use datafusion;

pub use bridge::{BridgeError, DataFrameToRecordsExt, RddToDataFrameExt};
pub use builder::ContextBuilder;
pub use context::Context;
pub use dataset::DataFrameCacheExt;
pub use error::{Error, Result};
pub use files::Files;
pub use rdd::{Accumulator, Broadcast, Job, Partitioning, Rdd};
pub use storage::StorageLevel;
pub use stores::{StoreError, open_store};

/// What most programs need, DataFusion's own prelude included.
pub mod prelude {
    pub use datafusion::prelude::*;

    pub use crate::{
        Accumulator, Broadcast, Context, DataFrameCacheExt, DataFrameToRecordsExt, Files, Job,
        Partitioning, Rdd, RddToDataFrameExt, StorageLevel,
    };
}
