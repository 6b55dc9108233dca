//! The broadcasts that have pieces on any node.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, Render, html};
use serde::Serialize;

use super::layout::table;
use super::values::Bytes;
use super::{Page, Sources};
use crate::Result;
use crate::storage::{BlockGroup, BlockId};

#[derive(Serialize)]
pub(super) struct Broadcasts {
    broadcasts: Vec<Broadcast>,
}

#[derive(Default, Serialize)]
struct Broadcast {
    id: u64,
    pieces: usize,
    /// Of all the copies of its pieces.
    memory_bytes: Bytes,
    disk_bytes: Bytes,
    /// Those that hold any piece.
    nodes: BTreeSet<String>,
}

impl Page for Broadcasts {
    const TAB: &str = "Broadcasts";
    type Key = ();

    async fn read(sources: &Sources, (): ()) -> Result<Option<Self>> {
        let (master, mut all) = (sources.master(), BTreeMap::new());
        let is_piece = |block: &BlockId| matches!(block, BlockId::Broadcast { .. });
        for piece in master.matching_blocks(&is_piece, false).await? {
            let Some(BlockGroup::Broadcast(id)) = piece.group() else { continue };
            let broadcast =
                all.entry(id).or_insert_with(|| Broadcast { id, ..Broadcast::default() });
            broadcast.pieces += 1;
            for (node, status) in master.block_status(&piece, false).await? {
                broadcast.memory_bytes.0 += status.memory_size;
                broadcast.disk_bytes.0 += status.disk_size;
                broadcast.nodes.insert(sources.name_of(&node));
            }
        }
        Ok(Some(Self { broadcasts: all.into_values().collect() }))
    }
}

impl Render for Broadcasts {
    fn render(&self) -> Markup {
        let rows = self.broadcasts.iter().map(|broadcast| {
            html! {
                td.name { "Broadcast " (broadcast.id) }
                td.value { (Vec::from_iter(broadcast.nodes.iter().cloned()).join(", ")) }
                td.number { (broadcast.pieces) }
                td.number { (broadcast.memory_bytes) }
                td.number { (broadcast.disk_bytes) }
            }
        });
        let headings = ["Name", "Nodes", ">Pieces", ">Memory", ">Disk"];
        html! {
            (table("Broadcasts", &headings, rows, "Nothing is being broadcast."))
            @if !self.broadcasts.is_empty() {
                p.note { "The sizes are of the pieces. A node that reads a value keeps that too." }
            }
        }
    }
}
