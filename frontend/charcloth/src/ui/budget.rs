//! How the memory budget is used, now and lately.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, SystemTime};

use maud::{Markup, Render, html};
use parking_lot::Mutex;
use serde::Serialize;

use super::Sources;
use super::layout::bar;
use super::values::{Bytes, Time};
use crate::Result;
use crate::storage::BlockManagerId;

const INTERVAL: Duration = Duration::from_secs(1);
const MOST_SAMPLES: usize = 600;
/// A shorter history does not stretch to the chart's width.
const FEWEST_SAMPLES: usize = 30;

/// The memory of one node, or of all.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Memory {
    pub budget_bytes: Bytes,
    /// Held by blocks: of tables, RDDs, broadcasts and shuffles.
    pub stored_bytes: Bytes,
    /// Held by joins, sorts and the like. Executors do not report theirs.
    pub working_bytes: Bytes,
}

#[derive(Clone, Copy, Serialize)]
struct Sample {
    time: Time,
    #[serde(flatten)]
    memory: Memory,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct History(Mutex<VecDeque<Sample>>);

#[derive(Serialize)]
pub(super) struct Budget {
    #[serde(flatten)]
    now: Memory,
    /// This process's `OFF_HEAP` blocks, which have a budget of their own.
    off_heap_bytes: Bytes,
    nodes: usize,
    history: VecDeque<Sample>,
}

impl Memory {
    pub async fn by_node(sources: &Sources) -> Result<BTreeMap<BlockManagerId, Self>> {
        let mut nodes = BTreeMap::new();
        for (node, status) in sources.master().memory_status().await? {
            let (budget_bytes, stored_bytes) =
                (Bytes(status.total), Bytes(status.total - status.free));
            nodes.insert(node, Self { budget_bytes, stored_bytes, ..Self::default() });
        }
        // This node knows more than it reports.
        let (blocks, on_heap) = (sources.blocks(), sources.blocks().execution_memory());
        let (budget, stored) = (on_heap.budget(), on_heap.held_by_blocks());
        let working = budget.saturating_sub(stored + blocks.free_memory());
        let [budget_bytes, stored_bytes, working_bytes] = [budget, stored, working].map(Bytes);
        nodes.insert(blocks.id().clone(), Self { budget_bytes, stored_bytes, working_bytes });
        Ok(nodes)
    }

    fn total(nodes: &BTreeMap<BlockManagerId, Self>) -> Self {
        let sum = |part: fn(&Self) -> Bytes| nodes.values().map(part).sum();
        Self {
            budget_bytes: sum(|node| node.budget_bytes),
            stored_bytes: sum(|node| node.stored_bytes),
            working_bytes: sum(|node| node.working_bytes),
        }
    }

    pub fn used(&self) -> u64 {
        self.stored_bytes.0 + self.working_bytes.0
    }

    pub fn bar(&self) -> Markup {
        let parts = [("cached", self.stored_bytes.0), ("working", self.working_bytes.0)];
        bar(&parts, self.budget_bytes.0)
    }
}

/// Takes samples for ever.
pub(super) async fn keep_history(sources: &Sources) {
    loop {
        if let Ok(nodes) = Memory::by_node(sources).await {
            let mut samples = sources.history.0.lock();
            if samples.len() == MOST_SAMPLES {
                samples.pop_front();
            }
            samples.push_back(Sample::now(Memory::total(&nodes)));
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

impl Sample {
    fn now(memory: Memory) -> Self {
        Self { time: Time(SystemTime::now()), memory }
    }
}

impl Budget {
    pub async fn read(sources: &Sources) -> Result<Self> {
        let nodes = Memory::by_node(sources).await?;
        let (now, blocks) = (Memory::total(&nodes), sources.blocks());
        let off_heap = blocks.memory_used().saturating_sub(nodes[blocks.id()].stored_bytes.0);
        let mut history = sources.history.0.lock().clone();
        history.push_back(Sample::now(now));
        Ok(Self { now, off_heap_bytes: Bytes(off_heap), nodes: nodes.len(), history })
    }

    /// The top is the peak, since a budget may be far larger than anything that is in it.
    fn chart(&self) -> Markup {
        let peak = self.history.iter().map(|sample| sample.memory.used()).max().unwrap_or(0);
        let width = self.history.len().max(FEWEST_SAMPLES) - 1;
        let start = width + 1 - self.history.len();
        let area = |height: fn(&Memory) -> u64| {
            let y = |memory| 100.0 - 100.0 * height(memory) as f64 / peak.max(1) as f64;
            let points = (start..).zip(&self.history);
            let points = points.map(|(x, sample)| format!("L{x} {:.1}", y(&sample.memory)));
            format!("M{start} 100{}V100Z", String::from_iter(points))
        };
        let left = Time(SystemTime::now() - INTERVAL * width as u32);
        html! {
            figure.chart {
                figcaption { @if peak > 0 { "Peak " (Bytes(peak)) } @else { "Nothing used yet" } }
                svg viewBox={ "0 0 " (width) " 100" } preserveAspectRatio="none" role="img"
                    aria-label="The memory in use, over time" {
                    path.working d=(area(Memory::used)) {}
                    path.cached d=(area(|memory| memory.stored_bytes.0)) {}
                }
                div.axis { (left) span { "now" } }
            }
        }
    }
}

impl Render for Budget {
    fn render(&self) -> Markup {
        let Memory { budget_bytes, stored_bytes, working_bytes } = self.now;
        let percent = 100.0 * self.now.used() as f64 / budget_bytes.0.max(1) as f64;
        html! {
            section {
                h2 { "Memory" }
                div.card.budget {
                    div {
                        p.headline {
                            strong { (format!("{percent:.0}%")) } " of " (budget_bytes)
                            @if self.nodes > 1 { " on " (self.nodes) " nodes" }
                        }
                        (self.now.bar())
                        ul.legend {
                            li.cached { "Stored " b { (stored_bytes) } }
                            li.working { "Working " b { (working_bytes) } }
                            li { "Free " b { (Bytes(budget_bytes.0.saturating_sub(self.now.used()))) } }
                            @if self.off_heap_bytes.0 > 0 {
                                li { "Off heap " b { (self.off_heap_bytes) } }
                            }
                        }
                    }
                    (self.chart())
                }
            }
        }
    }
}
