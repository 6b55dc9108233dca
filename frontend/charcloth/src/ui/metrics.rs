//! The pages' figures, for Prometheus.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Sources;
use super::caches::Cache;
use super::executors::{Executors, Node};
use super::jobs::STATES;
use crate::Result;
use crate::journal::State;

type Labels = Vec<(&'static str, String)>;

/// A name, its help, and how to read it from a `T`.
type Figure<T> = (&'static str, &'static str, fn(&T) -> u64);

const OF_NODES: [Figure<Node>; 5] = [
    ("memory_budget_bytes", "A node's memory budget", |node| node.memory.budget_bytes.0),
    ("memory_stored_bytes", "The memory that its blocks hold", |node| node.memory.stored_bytes.0),
    ("memory_working_bytes", "The memory that the driver's computations hold", |node| {
        node.memory.working_bytes.0
    }),
    ("disk_bytes", "The size of a node's blocks on disk", |node| node.disk_bytes.0),
    ("blocks", "The blocks that a node has reported", |node| node.blocks.0),
];

const OF_CACHES: [Figure<Cache>; 4] = [
    ("cache_memory_bytes", "A table's or RDD's size in memory", |cache| cache.memory_bytes.0),
    ("cache_disk_bytes", "Its size on disk", |cache| cache.disk_bytes.0),
    ("cache_partitions", "Its partitions", |cache| cache.partitions),
    ("cache_cached_partitions", "Those that are stored", |cache| cache.cached_partitions),
];

/// The figures as they are now, so that those of a cache go when it does.
pub(super) async fn read(sources: &Sources) -> Result<String> {
    let mut metrics = Metrics(Registry::with_prefix("charcloth"));
    let nodes = Executors::all(sources).await?.nodes;
    for (name, help, value) in OF_NODES {
        let sample = |node: &Node| (vec![("node", node.name.clone())], value(node));
        metrics.gauge(name, help, nodes.iter().map(sample));
    }

    let caches = Cache::all(sources).await?;
    for (name, help, value) in OF_CACHES {
        metrics.gauge(name, help, caches.iter().map(|cache| (labels(cache), value(cache))));
    }
    let hits = caches.iter().map(|cache| (labels(cache), cache.hits.0));
    metrics.counter(
        "cache_hits",
        "Queries that read a table, or reads of an RDD's partitions",
        hits,
    );
    let recomputed = caches.iter().flat_map(|cache| {
        let with_cause = |cause: &String| [labels(cache), vec![("cause", cause.clone())]].concat();
        cache.recomputed_partitions.iter().map(move |(cause, count)| (with_cause(cause), *count))
    });
    metrics.counter(
        "cache_recomputed_partitions",
        "Partitions that were computed again",
        recomputed,
    );

    let jobs = sources.rdds.journal().counts();
    metrics.gauge(
        "jobs_running",
        "Jobs that have not ended",
        [(Vec::new(), jobs.of(State::Running))],
    );
    let ended = STATES.into_iter().filter(|state| *state != State::Running);
    let ended = ended.map(|state| (vec![("state", state.to_string())], jobs.of(state)));
    metrics.counter("jobs_ended", "Jobs that have ended", ended);

    let mut encoded = String::new();
    // Writing to a string cannot fail.
    let _ = text::encode(&mut encoded, &metrics.0);
    Ok(encoded)
}

fn labels(cache: &Cache) -> Labels {
    vec![("kind", cache.kind.into()), ("id", cache.id.to_string()), ("name", cache.name.clone())]
}

struct Metrics(Registry);

impl Metrics {
    fn gauge(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Gauge<u64, AtomicU64>>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).set(value);
        }
        self.0.register(name, help, family);
    }

    fn counter(&mut self, name: &str, help: &str, samples: impl Iterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Counter>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).inc_by(value);
        }
        self.0.register(name, help, family);
    }
}
