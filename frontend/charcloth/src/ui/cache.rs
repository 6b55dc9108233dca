//! One table or RDD: its columns, and where each of its blocks is.

use std::collections::BTreeMap;

use maud::{Markup, Render, html};
use serde::Serialize;

use super::caches::{Cache, Recomputation};
use super::layout::{badge, bar, figures, table};
use super::values::{BLANK, Bytes, or_blank};
use super::{Page, Sources};
use crate::Result;
use crate::dataset::ColumnDetails;
use crate::storage::BlockId;

/// More would slow the browser. The JSON has them all.
const MOST_SHOWN_BLOCKS: usize = 1000;

#[derive(Serialize)]
pub(super) struct CachePage {
    #[serde(flatten)]
    cache: Cache,
    columns: Vec<Column>,
    blocks: Vec<Block>,
    recomputations: Vec<Recomputation>,
}

#[derive(Serialize)]
struct Column {
    name: String,
    #[serde(rename = "type")]
    data_type: String,
    /// The bytes in each.
    encodings: BTreeMap<String, usize>,
    encoded_bytes: Bytes,
    arrow_bytes: Bytes,
}

#[derive(Serialize)]
struct Block {
    id: BlockId,
    copies: Vec<Copy>,
}

#[derive(Serialize)]
struct Copy {
    node: String,
    memory_bytes: Bytes,
    disk_bytes: Bytes,
}

impl Page for CachePage {
    const TAB: &str = "Storage";
    type Key = (String, u64);

    async fn read(sources: &Sources, (kind, id): Self::Key) -> Result<Option<Self>> {
        let mut all = Cache::all(sources).await?.into_iter();
        let Some(cache) = all.find(|cache| cache.kind == kind && cache.id == id) else {
            return Ok(None);
        };
        let mut blocks = Vec::new();
        if let Some(rdd) = cache.rdd {
            for partition in 0..cache.partitions as u32 {
                blocks.push(Block::read(sources, BlockId::Rdd { rdd, partition }).await?);
            }
        }
        let columns = cache.columns.iter().map(Column::of).collect();
        let recomputations = Recomputation::latest(std::slice::from_ref(&cache));
        Ok(Some(Self { cache, columns, blocks, recomputations }))
    }
}

impl Render for CachePage {
    fn render(&self) -> Markup {
        let cache = &self.cache;
        let widest = self.columns.iter().map(|column| column.encoded_bytes.0).max().unwrap_or(0);
        let columns = self.columns.iter().map(|column| column.row(widest));
        let column_headings = ["Column", "Type", "Encoding", "Size", ">As Arrow", ">Ratio"];
        let blocks = self.blocks.iter().take(MOST_SHOWN_BLOCKS).flat_map(Block::rows);
        let block_headings = ["Block", "Node", ">Memory", ">Disk"];
        html! {
            h1 { (cache.name) }
            p.subtitle {
                span.kind { (cache.kind) } code { (cache.storage_level) }
                @if let Some(origin) = &cache.origin { " · " (origin) }
            }
            (figures(&[
                ("Cached partitions", &cache.progress()),
                ("Rows", &or_blank(cache.rows)),
                ("Memory", &cache.memory_bytes),
                ("Disk", &cache.disk_bytes),
                ("Hits", &cache.hits),
                ("Recomputed", &cache.recomputed()),
            ]))
            @if !self.columns.is_empty() { (table("Columns", &column_headings, columns, "")) }
            (table("Blocks", &block_headings, blocks, "The first job that reads it will fill it."))
            @if self.blocks.len() > MOST_SHOWN_BLOCKS {
                p.note { "These are the first " (MOST_SHOWN_BLOCKS) " blocks. The JSON has them all." }
            }
            (Recomputation::table(&self.recomputations))
        }
    }
}

impl Column {
    fn of(column: &ColumnDetails) -> Self {
        Self {
            name: column.field.name().clone(),
            data_type: column.field.data_type().to_string(),
            encodings: column.encodings.clone(),
            encoded_bytes: Bytes(column.encodings.values().sum::<usize>() as u64),
            arrow_bytes: Bytes(column.decoded_size as u64),
        }
    }

    fn row(&self, widest: u64) -> Markup {
        let size = self.encoded_bytes;
        html! {
            td.name { (self.name) }
            td { code { (self.data_type) } }
            td { @for encoding in self.encodings.keys() { (badge(encoding)) " " } }
            td { span.progress { (bar(&[("cached", size.0)], widest)) (size) } }
            td.number { (self.arrow_bytes) }
            td.number { (format!("{:.1}×", self.arrow_bytes.0 as f64 / size.0.max(1) as f64)) }
        }
    }
}

impl Block {
    async fn read(sources: &Sources, id: BlockId) -> Result<Self> {
        let copies = sources.master().block_status(&id, false).await?;
        let copies = copies.iter().map(|(node, status)| Copy {
            node: sources.name_of(node),
            memory_bytes: Bytes(status.memory_size),
            disk_bytes: Bytes(status.disk_size),
        });
        Ok(Self { id, copies: copies.collect() })
    }

    /// One for each copy, or one to say that there is none.
    fn rows(&self) -> impl Iterator<Item = Markup> {
        let name = html! { td { code { (self.id.to_string()) } } };
        let missing = self.copies.is_empty().then(|| {
            html! { (name) td.quiet { "not stored" } td.number { (BLANK) } td.number { (BLANK) } }
        });
        let copies = self.copies.iter().map(move |Copy { node, memory_bytes, disk_bytes }| {
            html! { (name) td { (node) } td.number { (memory_bytes) } td.number { (disk_bytes) } }
        });
        copies.chain(missing)
    }
}
