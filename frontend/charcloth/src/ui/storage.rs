//! The front page: the budget, every cache, and what was computed again.

use maud::{Markup, Render, html};
use serde::Serialize;

use super::budget::Budget;
use super::caches::{Cache, Recomputation};
use super::layout::table;
use super::values::or_blank;
use super::{Page, Sources};
use crate::Result;

#[derive(Serialize)]
pub(super) struct Storage {
    memory: Budget,
    caches: Vec<Cache>,
    recomputations: Vec<Recomputation>,
}

impl Page for Storage {
    const TAB: &str = "Storage";
    type Key = ();

    async fn read(sources: &Sources, (): ()) -> Result<Option<Self>> {
        let (memory, caches) = (Budget::read(sources).await?, Cache::all(sources).await?);
        Ok(Some(Self { memory, recomputations: Recomputation::latest(&caches), caches }))
    }
}

impl Render for Storage {
    fn render(&self) -> Markup {
        let headings = [
            "Name",
            "Level",
            "Cached partitions",
            ">Rows",
            ">Memory",
            ">Disk",
            ">Hits",
            ">Recomputed",
        ];
        let rows = self.caches.iter().map(|cache| {
            html! {
                td { span.kind { (cache.kind) } (cache.link()) }
                td { code { (cache.storage_level) } }
                td { (cache.progress()) }
                td.number { (or_blank(cache.rows)) }
                td.number { (cache.memory_bytes) }
                td.number { (cache.disk_bytes) }
                td.number { (cache.hits) }
                td.number { (cache.recomputed()) }
            }
        });
        let if_empty =
            "Nothing is cached. CACHE TABLE, cache() and persist() each add a line here.";
        html! {
            (self.memory)
            (table("Tables and RDDs", &headings, rows, if_empty))
            (Recomputation::table(&self.recomputations))
        }
    }
}
