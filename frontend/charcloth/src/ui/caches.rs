//! Cached tables and RDDs, as one kind of thing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use serde::Serialize;

use super::Sources;
use super::layout::{badge, progress, table};
use super::secrets::without_credentials;
use super::values::{Bytes, Count, Time, file_and_line};
use crate::Result;
use crate::dataset::{CacheDetails, ColumnDetails};
use crate::journal::Recomputations;
use crate::rdd::PersistedRdd;

#[derive(Serialize)]
pub(super) struct Cache {
    /// `table` or `rdd`. Each kind has its own ids.
    pub kind: &'static str,
    pub id: u64,
    pub name: String,
    /// The call that made an RDD.
    pub origin: Option<String>,
    pub storage_level: String,
    pub partitions: u64,
    pub cached_partitions: u64,
    /// Nothing counts an RDD's.
    pub rows: Option<Count>,
    pub memory_bytes: Bytes,
    pub disk_bytes: Bytes,
    pub hits: Count,
    /// By their cause.
    pub recomputed_partitions: BTreeMap<String, u64>,
    #[serde(skip)]
    recomputations: Recomputations,
    /// The number in its blocks' names.
    #[serde(skip)]
    pub rdd: Option<u32>,
    #[serde(skip)]
    pub columns: Vec<ColumnDetails>,
}

#[derive(Serialize)]
pub(super) struct Recomputation {
    time: Time,
    kind: &'static str,
    id: u64,
    name: String,
    cause: String,
    partitions: u64,
}

impl Cache {
    /// The tables and then the RDDs, each oldest first.
    pub async fn all(sources: &Sources) -> Result<Vec<Self>> {
        let rdds = sources.rdds.persisted().await?.into_iter().map(Self::of_rdd);
        Ok(sources.tables.details().into_iter().map(Self::of_table).chain(rdds).collect())
    }

    fn of_table(table: CacheDetails) -> Self {
        let CacheDetails { info, rdd, columns, recomputations, .. } = table;
        Self {
            kind: "table",
            id: info.id,
            name: without_credentials(&info.name),
            origin: None,
            storage_level: format!("{:?}", info.storage_level),
            partitions: info.partitions,
            cached_partitions: info.cached_partitions,
            rows: Some(Count(info.row_count)),
            memory_bytes: Bytes(info.memory_bytes),
            disk_bytes: Bytes(info.disk_bytes),
            hits: Count(info.hits),
            recomputed_partitions: totals(&recomputations),
            recomputations,
            rdd,
            columns,
        }
    }

    fn of_rdd(rdd: PersistedRdd) -> Self {
        let PersistedRdd { id, name, operation, location, info, hits, recomputations, .. } = rdd;
        Self {
            kind: "rdd",
            id: id.into(),
            name: name.map_or_else(|| format!("RDD {id}"), |name| without_credentials(&name)),
            origin: Some(format!("{operation} at {}", file_and_line(location))),
            storage_level: format!("{:?}", info.level),
            partitions: info.partitions as u64,
            cached_partitions: info.cached_partitions as u64,
            rows: None,
            memory_bytes: Bytes(info.memory_bytes),
            disk_bytes: Bytes(info.disk_bytes),
            hits: Count(hits),
            recomputed_partitions: totals(&recomputations),
            recomputations,
            rdd: Some(id),
            columns: Vec::new(),
        }
    }

    pub fn link(&self) -> Markup {
        link(self.kind, self.id, &self.name)
    }

    pub fn progress(&self) -> Markup {
        match self.partitions {
            0 => html! { span.quiet { "not filled" } },
            all => progress(self.cached_partitions, all),
        }
    }

    pub fn recomputed(&self) -> Count {
        Count(self.recomputed_partitions.values().sum())
    }
}

impl Recomputation {
    const MOST: usize = 50;

    /// The latest of these caches, newest first.
    pub fn latest(caches: &[Cache]) -> Vec<Self> {
        let of_cache = caches.iter().flat_map(|cache| {
            cache.recomputations.latest.iter().map(|event| Self {
                time: Time(event.time),
                kind: cache.kind,
                id: cache.id,
                name: cache.name.clone(),
                cause: event.cause.to_string(),
                partitions: event.partitions,
            })
        });
        let mut latest = Vec::from_iter(of_cache);
        latest.sort_by_key(|event| Reverse(event.time));
        latest.truncate(Self::MOST);
        latest
    }

    pub fn table(events: &[Self]) -> Markup {
        let rows = events.iter().map(|event| {
            html! {
                td { (link(event.kind, event.id, &event.name)) }
                td { (badge(&event.cause)) }
                td.number { (Count(event.partitions)) }
                td.number.quiet { (event.time) }
            }
        });
        let headings = ["Cache", "Why", ">Partitions", ">When"];
        table("Recomputations", &headings, rows, "Nothing has had to be computed again.")
    }
}

fn link(kind: &str, id: u64, name: &str) -> Markup {
    html! { a.name href={ "/storage/" (kind) "/" (id) } { (name) } }
}

fn totals(recomputations: &Recomputations) -> BTreeMap<String, u64> {
    recomputations.totals.iter().map(|(cause, count)| (cause.to_string(), *count)).collect()
}
