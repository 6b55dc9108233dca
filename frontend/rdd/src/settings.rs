//! The settings of jobs.

use std::num::NonZero;
use std::thread;

/// How jobs run. Each field names the setting that gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RddSettings {
    /// How many tasks run at once: `spark.executor.cores`.
    pub cores: NonZero<usize>,
    /// How many partitions large text files are cut into at least, and their shuffles have:
    /// `spark.default.parallelism`.
    pub default_parallelism: Option<NonZero<usize>>,
    /// How often a task may fail before its job does: `spark.task.maxFailures`.
    pub max_task_failures: NonZero<usize>,
    /// How often a shuffle's map task is run for one job, if its output keeps being lost:
    /// `spark.stage.maxConsecutiveAttempts`.
    pub max_stage_attempts: NonZero<usize>,
    /// Whether a cached partition counts only once a task that made it has succeeded:
    /// `spark.rdd.cache.visibilityTracking.enabled`.
    pub visibility_tracking: bool,
    /// Whether serialized partitions are compressed where that pays: `spark.rdd.compress`.
    pub compress: bool,
    /// The most bytes of a text file in one partition: `spark.files.maxPartitionBytes`.
    pub max_partition_bytes: NonZero<u64>,
    /// The folder or URL for checkpoints: `spark.checkpoint.dir`.
    pub checkpoint_dir: Option<String>,
    /// The share of the budget that shuffles cannot evict: `spark.memory.storageFraction`.
    pub storage_fraction: f64,
}

impl Default for RddSettings {
    fn default() -> Self {
        const ATTEMPTS: NonZero<usize> = NonZero::new(4).unwrap();
        Self {
            cores: thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN),
            default_parallelism: None,
            max_task_failures: ATTEMPTS,
            max_stage_attempts: ATTEMPTS,
            visibility_tracking: true,
            compress: true,
            max_partition_bytes: const { NonZero::new(32 << 20).unwrap() },
            checkpoint_dir: None,
            storage_fraction: 0.5,
        }
    }
}

impl RddSettings {
    /// `default_parallelism`, or else `cores`.
    pub fn parallelism(&self) -> usize {
        self.default_parallelism.unwrap_or(self.cores).get()
    }
}
