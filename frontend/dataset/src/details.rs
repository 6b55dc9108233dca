//! What is known of an entry beyond `SHOW CACHE`: its columns, its blocks and its past.

use std::collections::BTreeMap;

use charcloth_journal::Recomputations;
use charcloth_storage_columnar::ColumnSummary;
use datafusion::arrow::datatypes::FieldRef;

use crate::entry::Entry;
use crate::info::CacheInfo;
use crate::manager::CacheManager;

/// One entry of the cache, in full.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CacheDetails {
    /// What `SHOW CACHE` shows.
    pub info: CacheInfo,
    /// The number in its blocks' names, once it is filled.
    pub rdd: Option<u32>,
    /// Its stored columns, once it has rows.
    pub columns: Vec<ColumnDetails>,
    /// Why partitions were computed more than once.
    pub recomputations: Recomputations,
}

/// One column, over all the partitions that fitted as they were written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnDetails {
    /// Its name and type.
    pub field: FieldRef,
    /// Its bytes in each encoding. Each chunk has one encoding.
    pub encodings: BTreeMap<String, usize>,
    /// About how many bytes it would take as Arrow arrays.
    pub decoded_size: usize,
}

impl CacheManager {
    /// Describes every entry, oldest first. It reads no block, so it changes nothing about which
    /// are evicted next.
    pub fn details(&self) -> Vec<CacheDetails> {
        self.registry.sweep();
        self.registry.entries().iter().map(|entry| details(entry)).collect()
    }
}

fn details(entry: &Entry) -> CacheDetails {
    let filled = entry.filled();
    let snapshot = filled.as_ref().map(|filled| &filled.snapshot);
    let column = |(field, summary): (&FieldRef, &ColumnSummary)| ColumnDetails {
        field: field.clone(),
        encodings: summary.encodings.clone(),
        decoded_size: summary.decoded_size,
    };
    let columns = snapshot.into_iter().flat_map(|snapshot| {
        snapshot.format().schema().fields().iter().zip(&snapshot.summary().columns).map(column)
    });
    CacheDetails {
        info: CacheInfo::of(entry),
        rdd: snapshot.map(|snapshot| snapshot.store.rdd()),
        columns: columns.collect(),
        recomputations: entry.history.recomputations(),
    }
}
