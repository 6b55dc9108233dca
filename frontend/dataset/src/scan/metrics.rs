//! What `EXPLAIN ANALYZE` shows of one partition of a scan.

use datafusion::physical_plan::metrics::{
    BaselineMetrics, Count, ExecutionPlanMetricsSet, MetricBuilder,
};

pub(super) struct Metrics {
    pub baseline: BaselineMetrics,
    pub skipped: Count,
    pub from_memory: Reads,
    pub from_disk: Reads,
    pub from_peers: Reads,
    pub recomputed: Reads,
}

/// The chunks that came from one place, and the bytes of the columns that were used.
pub(super) struct Reads {
    chunks: Count,
    bytes: Count,
}

impl Metrics {
    pub fn new(set: &ExecutionPlanMetricsSet, partition: usize) -> Self {
        let counter = |name| MetricBuilder::new(set).counter(name, partition);
        let reads = |chunks, bytes| Reads { chunks: counter(chunks), bytes: counter(bytes) };
        Self {
            baseline: BaselineMetrics::new(set, partition),
            skipped: counter("chunks_skipped"),
            from_memory: reads("chunks_from_memory", "bytes_from_memory"),
            from_disk: reads("chunks_from_disk", "bytes_from_disk"),
            from_peers: reads("chunks_from_peers", "bytes_from_peers"),
            recomputed: reads("chunks_recomputed", "bytes_recomputed"),
        }
    }
}

impl Reads {
    pub fn add(&self, bytes: usize) {
        self.chunks.add(1);
        self.bytes.add(bytes);
    }
}
