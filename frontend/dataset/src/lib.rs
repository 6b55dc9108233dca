//! The DataFrame cache of Charcloth, and Spark's cache statements for DataFusion.
//!
//! A [`CacheManager`] is installed in a session, and a query meets it twice:
//!
//! 1. In analysis, every sub-plan that equals a cached plan becomes a scan of its entry.
//!    This step does no I/O.
//! 2. In physical planning, a cached filter or projection takes the place of each scan that it
//!    covers. Each entry that is read is checked against its sources and filled if need be, and
//!    the scan is pinned to that one snapshot of its rows.
//!
//! Entries are made by [`DataFrameCacheExt`], by DataFusion's own `DataFrame::cache`, and by
//! `CACHE TABLE` in [`CacheManager::sql`].

mod catalog;
mod claim;
mod dataframe;
mod details;
mod entry;
mod error;
mod executors;
mod fill;
mod finish;
mod group;
mod guard;
mod info;
mod join;
mod manager;
mod parquet_nan;
mod pending;
mod pin;
mod plan;
mod planner;
mod progress;
mod record;
mod registry;
#[cfg(feature = "cluster")]
mod remote;
mod replan;
mod scan;
mod session;
mod settings;
mod snapshot;
mod sort_by;
mod source;
mod sql;
mod steps;
mod tap;
mod version;
mod write;

pub use dataframe::DataFrameCacheExt;
pub use details::{CacheDetails, ColumnDetails};
pub use error::CacheError;
pub use info::CacheInfo;
pub use manager::CacheManager;
pub use parquet_nan::distrust_parquet_float_bounds;
pub use progress::FillProgress;
pub use settings::{CacheSettings, Revalidate};
pub use sql::MAX_STATEMENT_BYTES;
pub use version::SourceVersion;
