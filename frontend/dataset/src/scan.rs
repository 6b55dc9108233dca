//! Reads a snapshot: skips chunks, filters encoded values, and decodes or aggregates what is left.

mod aggregate;
mod chunks;
#[cfg(feature = "cluster")]
mod codec;
mod display;
mod estimate;
mod exec;
mod expression;
mod granule;
mod hints;
mod leaders;
mod metrics;
mod output;
mod predicate;
mod request;
mod splits;
mod stream;
mod table;
mod views;

pub(crate) use self::aggregate::{AggregateInScan, has_small_state, is_in_short_runs};
#[cfg(feature = "cluster")]
pub(crate) use self::codec::ScanDescription;
pub(crate) use self::estimate::UNKNOWN_SELECTIVITY;
pub(crate) use self::exec::{CacheScanExec, reads_local_cache};
pub(crate) use self::leaders::tell_of_top_k;
pub(crate) use self::predicate::column;
pub(crate) use self::table::{SnapshotTable, filter_pushdown};
pub(crate) use self::views::in_few_buffers;
