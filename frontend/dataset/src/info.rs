//! What `SHOW CACHE` shows.

use std::sync::Arc;

use charcloth_storage_core::StorageLevel;
use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use datafusion::error::Result;

use crate::entry::Entry;

/// One entry of the cache. Its partitions, rows and bytes are zero until it is filled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheInfo {
    /// The number by which the cleaner's listeners hear of its end, as
    /// [`Cleaned::Dataset`](charcloth_cleaner::Cleaned::Dataset).
    pub id: u64,
    /// The tables or views that it was cached as, or `dataframe_` and its id.
    pub name: String,
    /// The level that was asked for.
    pub storage_level: StorageLevel,
    /// The partitions that are in memory or on disk now.
    pub cached_partitions: u64,
    /// The partitions that it has in all.
    pub partitions: u64,
    /// The rows of the partitions that are stored now.
    pub row_count: u64,
    /// Its size in memory.
    pub memory_bytes: u64,
    /// Its size on disk.
    pub disk_bytes: u64,
    /// The queries, and fills of other entries, that have read it.
    pub hits: u64,
}

impl CacheInfo {
    pub(crate) fn of(entry: &Entry) -> Self {
        let usage = entry.filled().map(|filled| filled.snapshot.usage()).unwrap_or_default();
        Self {
            id: entry.id,
            name: entry.name(),
            storage_level: entry.level(),
            cached_partitions: usage.cached_partitions,
            partitions: usage.partitions,
            row_count: usage.rows,
            memory_bytes: usage.memory_bytes,
            disk_bytes: usage.disk_bytes,
            hits: entry.hits(),
        }
    }

    pub(crate) fn to_batch(entries: &[Self]) -> Result<RecordBatch> {
        let text = |value: fn(&Self) -> String| -> ArrayRef {
            Arc::new(StringArray::from_iter_values(entries.iter().map(value)))
        };
        let number = |value: fn(&Self) -> u64| -> ArrayRef {
            Arc::new(UInt64Array::from_iter_values(entries.iter().map(value)))
        };
        Ok(RecordBatch::try_from_iter([
            ("name", text(|entry| entry.name.clone())),
            ("storage_level", text(|entry| format!("{:?}", entry.storage_level))),
            ("cached_partitions", number(|entry| entry.cached_partitions)),
            ("partitions", number(|entry| entry.partitions)),
            ("row_count", number(|entry| entry.row_count)),
            ("memory_bytes", number(|entry| entry.memory_bytes)),
            ("disk_bytes", number(|entry| entry.disk_bytes)),
            ("hits", number(|entry| entry.hits)),
        ])?)
    }
}
