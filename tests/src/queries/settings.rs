//! Random settings, which favour small budgets and small chunks.

use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::pick;

/// Settings that change how queries are planned and rows are stored, and no answer.
pub(super) fn random(rng: &mut TestRng) -> Vec<(&'static str, &'static str)> {
    let mostly_on = ["true", "true", "true", "true", "false"];
    let mut settings = vec![
        ("spark.diskStore.subDirectories", "1"),
        ("spark.storage.unrollMemoryThreshold", "256"),
        (
            "spark.sql.inMemoryColumnarStorage.batchSize",
            pick(rng, &["4", "7", "16", "50", "10000"]),
        ),
        ("spark.sql.inMemoryColumnarStorage.compressed", pick(rng, &mostly_on)),
        ("spark.sql.inMemoryColumnarStorage.partitionPruning", pick(rng, &mostly_on)),
        ("datafusion.execution.target_partitions", pick(rng, &["1", "2", "2", "3"])),
        ("datafusion.execution.batch_size", pick(rng, &["20", "8192", "8192"])),
        ("datafusion.execution.perfect_hash_join_small_build_threshold", pick(rng, &["0", "1024"])),
        ("datafusion.execution.perfect_hash_join_min_key_density", pick(rng, &["0.15", "1"])),
        ("datafusion.execution.minimum_parallel_output_files", "1"),
    ];
    if rng.random_bool(0.3) {
        // Queries get a pool of their own, or they would be refused for want of memory.
        settings.push(("datafusion.runtime.memory_limit", "1G"));
        settings.push(("charcloth.memory", pick(rng, &["2k", "8k", "32k"])));
    } else {
        settings.push(("charcloth.memory", "1g"));
    }
    settings
}
