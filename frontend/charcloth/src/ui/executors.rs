//! The driver and its executors.

use maud::{Markup, Render, html};
use serde::Serialize;

use super::budget::Memory;
use super::layout::{badge, table};
use super::values::{Bytes, Count, or_blank};
use super::{Page, Sources};
use crate::Result;
use crate::storage::{BlockManagerId, NodeRole};

#[derive(Serialize)]
pub(super) struct Executors {
    /// The driver first.
    pub nodes: Vec<Node>,
}

#[derive(Serialize)]
pub(super) struct Node {
    pub name: String,
    role: &'static str,
    #[serde(flatten)]
    process: Process,
    /// Those that it has reported.
    pub blocks: Count,
    #[serde(flatten)]
    pub memory: Memory,
    pub disk_bytes: Bytes,
}

#[derive(Serialize)]
struct Process {
    address: Option<String>,
    pid: Option<u32>,
    cores: Option<usize>,
}

impl Executors {
    pub async fn all(sources: &Sources) -> Result<Self> {
        let (master, mut nodes) = (sources.master(), Memory::by_node(sources).await?);
        let mut copies = Vec::new();
        for block in master.matching_blocks(&|_| true, false).await? {
            copies.extend(master.block_status(&block, false).await?);
        }
        let nodes = master.nodes().await?.into_iter().filter_map(|(id, info)| {
            let held = || copies.iter().filter(|(holder, _)| *holder == id);
            let role = match info.role {
                _ if id == *sources.blocks().id() => "driver",
                NodeRole::Driver => "driver",
                NodeRole::Executor => "executor",
                NodeRole::Leaving => "leaving",
                NodeRole::Fallback => "fallback",
            };
            Some(Node {
                name: sources.name_of(&id),
                role,
                process: Process::of(&id, sources),
                blocks: Count(held().count() as u64),
                memory: nodes.remove(&id)?,
                disk_bytes: held().map(|(_, status)| Bytes(status.disk_size)).sum(),
            })
        });
        let mut nodes = Vec::from_iter(nodes);
        nodes.sort_by_key(|node| node.role);
        Ok(Self { nodes })
    }
}

impl Process {
    fn of(node: &BlockManagerId, sources: &Sources) -> Self {
        let is_driver = node == sources.blocks().id();
        let pid = is_driver.then(std::process::id);
        #[cfg(feature = "cluster")]
        if let Some(cluster) = &sources.cluster {
            return match cluster.executors().into_iter().find(|executor| executor.id == *node) {
                Some(it) => {
                    Self { address: Some(it.address), pid: Some(it.pid), cores: Some(it.cores) }
                }
                None => Self { address: is_driver.then(|| cluster.address()), pid, cores: None },
            };
        }
        let cores = sources.settings.current(&sources.tables).rdd.cores.get();
        Self { address: None, pid, cores: is_driver.then_some(cores) }
    }
}

impl Page for Executors {
    const TAB: &str = "Executors";
    type Key = ();

    async fn read(sources: &Sources, (): ()) -> Result<Option<Self>> {
        Self::all(sources).await.map(Some)
    }
}

impl Render for Executors {
    fn render(&self) -> Markup {
        let headings = [
            "Node", "Role", "Address", ">Process", ">Cores", ">Blocks", "Memory", ">Budget",
            ">Disk",
        ];
        let rows = self.nodes.iter().map(|node| {
            let Node { process, memory, .. } = node;
            html! {
                td.name { (node.name) }
                td { (badge(node.role)) }
                td { (or_blank(process.address.as_ref())) }
                td.number { (or_blank(process.pid)) }
                td.number { (or_blank(process.cores)) }
                td.number { (node.blocks) }
                td { span.progress { (memory.bar()) (Bytes(memory.used())) } }
                td.number { (memory.budget_bytes) }
                td.number { (node.disk_bytes) }
            }
        });
        html! {
            (table("Nodes", &headings, rows, "The context has stopped."))
            p.note {
                @if self.nodes.len() > 1 {
                    "An executor's budget includes its off-heap budget. It reports the memory of its \
                     blocks, and not that of its running queries."
                } @else {
                    "There is no executor. Without a cluster, the driver runs every task."
                }
            }
        }
    }
}
