//! One generation of a cached plan's rows, as a block for each partition.

#[cfg(feature = "cluster")]
mod description;
mod fill;
mod gaps;
mod layout;
mod relocate;
mod restore;
mod sample;
mod source;
mod store;
mod write;

use std::sync::Arc;

use charcloth_storage_columnar::{ColumnarFormat, Summary};
use charcloth_storage_core::{BlockReader, StorageLevel};
use datafusion::error::Result;

#[cfg(feature = "cluster")]
pub(crate) use self::description::{Attached, SnapshotDescription, StoreDescription};
pub(crate) use self::fill::FillOptions;
pub(crate) use self::gaps::Holders;
pub(crate) use self::layout::Layout;
use self::restore::Shortage;
#[cfg(feature = "cluster")]
pub(crate) use self::source::source_as;
pub(crate) use self::source::{RepeatableSource, check_files};
pub(crate) use self::store::Store;
use crate::error::storage_error;

/// What a snapshot holds now.
#[derive(Default)]
pub(crate) struct Usage {
    pub cached_partitions: u64,
    pub partitions: u64,
    pub rows: u64,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

/// Its blocks go when it is dropped. They all come from one run of the plan, unless the plan gives
/// the same rows in the same partitions every time.
#[derive(Debug)]
pub(crate) struct Snapshot {
    pub store: Arc<Store>,
    /// `None` for a partition that did not fit, and is read from the source.
    partitions: Vec<Option<Summary>>,
    /// Of the partitions that fit.
    summary: Summary,
    layout: Layout,
    source: Option<RepeatableSource>,
    shortage: Shortage,
    /// What executors are told of it, once one has been.
    #[cfg(feature = "cluster")]
    details: std::sync::OnceLock<bytes::Bytes>,
}

impl Snapshot {
    fn new(
        store: Arc<Store>,
        partitions: Vec<Option<Summary>>,
        layout: Layout,
        source: Option<RepeatableSource>,
    ) -> Arc<Self> {
        let mut summary = Summary::default();
        partitions.iter().flatten().for_each(|partition| summary.extend(partition));
        Arc::new(Self {
            shortage: Shortage::new(&store, partitions.len()),
            store,
            partitions,
            summary,
            layout,
            source,
            #[cfg(feature = "cluster")]
            details: Default::default(),
        })
    }

    /// The partition's block, unless it is missing, to be read from chunk `start` on. It may be
    /// evicted meanwhile, since the query that reads it may need its memory.
    ///
    /// Several tasks of one scan may share a block, and only the first shows a demand for it.
    pub async fn read(&self, partition: usize, start: usize) -> Result<Option<BlockReader>> {
        let store = &self.store;
        let found =
            if start == 0 { store.read(partition).await } else { store.peek(partition).await };
        Ok(found.map_err(storage_error)?.map(BlockReader::unlocked))
    }

    /// Whether all of its rows would have to come from the source.
    pub fn is_absent(&self) -> bool {
        let has_rows = |(partition, summary): (usize, &Option<Summary>)| {
            summary.as_ref().is_some_and(|summary| summary.rows() > 0) && self.store.has(partition)
        };
        self.source.is_some()
            && !self.partitions.iter().enumerate().any(has_rows)
            && !self.missing().is_empty()
    }

    /// The partitions that have no block now.
    pub fn missing(&self) -> Vec<usize> {
        self.holders().missing().collect()
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage { partitions: self.partitions.len() as u64, ..Usage::default() };
        for (partition, summary) in self.partitions.iter().enumerate() {
            let copies = self.store.copies(partition);
            if !copies.is_empty() {
                usage.cached_partitions += 1;
                usage.rows += summary.as_ref().map_or(0, Summary::rows) as u64;
            }
            for (_, status) in copies {
                usage.memory_bytes += status.memory_size;
                usage.disk_bytes += status.disk_size;
            }
        }
        usage
    }

    pub fn format(&self) -> &Arc<ColumnarFormat> {
        &self.store.format
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn source(&self) -> Option<&RepeatableSource> {
        self.source.as_ref()
    }

    pub fn partitions(&self) -> &[Option<Summary>] {
        &self.partitions
    }

    /// The figures of all the partitions that fit.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }
}

/// Blocks that cannot be computed again alone spill to disk rather than be evicted.
fn level_for(source: Option<&RepeatableSource>, level: StorageLevel) -> StorageLevel {
    if source.is_some() { level } else { level.with_disk() }
}
