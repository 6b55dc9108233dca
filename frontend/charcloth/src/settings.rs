//! Every setting, in one table.

#[cfg(feature = "cluster")]
pub(crate) mod cluster;
pub(crate) mod given;
pub(crate) mod live;
mod machine;
pub(crate) mod properties;
pub(crate) mod statement;
#[cfg(feature = "ui")]
pub(crate) mod ui;
mod value;

use std::collections::HashSet;
use std::env;
use std::path::PathBuf;

use crate::broadcast::BroadcastSettings;
use crate::cleaner::CleanerSettings;
use crate::dataset::CacheSettings;
use crate::rdd::RddSettings;
use crate::storage::{DiskBlockManager, resolve_local_dirs};
use crate::{Error, Result};
use value::{Eviction, Fraction, PieceSize, Size, Value};

pub(crate) const MEMORY: &str = "charcloth.memory";
pub(crate) const DISK_LIMIT: &str = "charcloth.disk.limit";
pub(crate) const CORES: &str = "spark.executor.cores";

const MIB: u64 = 1 << 20;

#[derive(Clone)]
pub(crate) struct Settings {
    pub cache: CacheSettings,
    pub cleaner: CleanerSettings,
    pub rdd: RddSettings,
    pub broadcast: BroadcastSettings,
    #[cfg(feature = "cluster")]
    pub cluster: cluster::Settings,
    #[cfg(feature = "ui")]
    pub ui: ui::Settings,
    pub memory: Size,
    /// `None` until it is given, because its default follows `memory`.
    off_heap: Option<Size>,
    local_dirs: String,
    pub sub_directories: usize,
    pub disk_limit: Option<Size>,
    pub overflow: Option<String>,
    pub eviction: Eviction,
    pub unroll_threshold: Size,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cache: CacheSettings::default(),
            cleaner: CleanerSettings::default(),
            rdd: RddSettings::default(),
            broadcast: BroadcastSettings::default(),
            #[cfg(feature = "cluster")]
            cluster: cluster::Settings::default(),
            #[cfg(feature = "ui")]
            ui: ui::Settings::default(),
            memory: Size(machine::default_budget()),
            off_heap: None,
            local_dirs: String::new(),
            sub_directories: DiskBlockManager::DEFAULT_SUB_DIRECTORIES,
            disk_limit: None,
            overflow: None,
            eviction: Eviction::Lru,
            unroll_threshold: Size(MIB),
        }
    }
}

impl Settings {
    pub fn off_heap(&self) -> Size {
        self.off_heap.unwrap_or(Size(self.memory.0 / 4))
    }

    pub fn local_dirs(&self) -> Vec<PathBuf> {
        resolve_local_dirs(Some(&self.local_dirs), |name| env::var(name).ok())
    }
}

pub(crate) struct Setting {
    pub key: &'static str,
    pub fixed_at_start_up: bool,
    pub get: fn(&Settings) -> String,
    /// Fails with a description of what is accepted.
    set: fn(&mut Settings, &str) -> Result<(), String>,
}

pub(crate) fn all() -> impl Iterator<Item = &'static Setting> {
    let all = SETTINGS.iter();
    #[cfg(feature = "ui")]
    let all = all.chain(ui::SETTINGS);
    #[cfg(feature = "cluster")]
    let all = all.chain(cluster::SETTINGS);
    all
}

const SETTINGS: &[Setting] = &[
    Setting {
        key: "spark.sql.defaultCacheStorageLevel",
        fixed_at_start_up: false,
        get: |s| s.cache.default_level.show(),
        set: |s, text| Value::parse(text).map(|level| s.cache.default_level = level),
    },
    Setting {
        key: "spark.sql.inMemoryColumnarStorage.compressed",
        fixed_at_start_up: false,
        get: |s| s.cache.compressed.show(),
        set: |s, text| Value::parse(text).map(|on| s.cache.compressed = on),
    },
    Setting {
        key: "spark.sql.inMemoryColumnarStorage.batchSize",
        fixed_at_start_up: false,
        get: |s| s.cache.batch_size.show(),
        set: |s, text| Value::parse(text).map(|rows| s.cache.batch_size = rows),
    },
    Setting {
        key: "spark.sql.inMemoryColumnarStorage.partitionPruning",
        fixed_at_start_up: false,
        get: |s| s.cache.partition_pruning.show(),
        set: |s, text| Value::parse(text).map(|on| s.cache.partition_pruning = on),
    },
    Setting {
        key: "charcloth.cache.revalidate",
        fixed_at_start_up: false,
        get: |s| s.cache.revalidate.show(),
        set: |s, text| Value::parse(text).map(|when| s.cache.revalidate = when),
    },
    Setting {
        key: MEMORY,
        fixed_at_start_up: true,
        get: |s| s.memory.show(),
        set: |s, text| Value::parse(text).map(|size| s.memory = size),
    },
    Setting {
        key: "spark.memory.storageFraction",
        fixed_at_start_up: true,
        get: |s| Fraction(s.rdd.storage_fraction).show(),
        set: |s, text| Value::parse(text).map(|Fraction(share)| s.rdd.storage_fraction = share),
    },
    Setting {
        key: "spark.memory.offHeap.size",
        fixed_at_start_up: true,
        get: |s| s.off_heap().show(),
        set: |s, text| Value::parse(text).map(|size| s.off_heap = Some(size)),
    },
    Setting {
        key: "spark.local.dir",
        fixed_at_start_up: true,
        get: |s| s.local_dirs.show(),
        set: |s, text| Value::parse(text).map(|folders| s.local_dirs = folders),
    },
    Setting {
        key: "spark.diskStore.subDirectories",
        fixed_at_start_up: true,
        get: |s| s.sub_directories.show(),
        set: |s, text| Value::parse(text).map(|count| s.sub_directories = count),
    },
    Setting {
        key: DISK_LIMIT,
        fixed_at_start_up: true,
        get: |s| s.disk_limit.show(),
        set: |s, text| Value::parse(text).map(|size| s.disk_limit = size),
    },
    Setting {
        key: "charcloth.disk.overflow.path",
        fixed_at_start_up: true,
        get: |s| s.overflow.show(),
        set: |s, text| Value::parse(text).map(|path| s.overflow = path),
    },
    Setting {
        key: "charcloth.evictionPolicy",
        fixed_at_start_up: true,
        get: |s| s.eviction.show(),
        set: |s, text| Value::parse(text).map(|policy| s.eviction = policy),
    },
    Setting {
        key: "spark.storage.unrollMemoryThreshold",
        fixed_at_start_up: true,
        get: |s| s.unroll_threshold.show(),
        set: |s, text| Value::parse(text).map(|size| s.unroll_threshold = size),
    },
    Setting {
        key: "spark.cleaner.referenceTracking",
        fixed_at_start_up: true,
        get: |s| s.cleaner.reference_tracking.show(),
        set: |s, text| Value::parse(text).map(|on| s.cleaner.reference_tracking = on),
    },
    Setting {
        key: "spark.cleaner.periodicGC.interval",
        fixed_at_start_up: true,
        get: |s| s.cleaner.periodic_interval.show(),
        set: |s, text| Value::parse(text).map(|time| s.cleaner.periodic_interval = time),
    },
    Setting {
        key: CORES,
        fixed_at_start_up: true,
        get: |s| s.rdd.cores.show(),
        set: |s, text| Value::parse(text).map(|count| s.rdd.cores = count),
    },
    Setting {
        key: "spark.default.parallelism",
        fixed_at_start_up: true,
        get: |s| s.rdd.parallelism().show(),
        set: |s, text| Value::parse(text).map(|count| s.rdd.default_parallelism = Some(count)),
    },
    Setting {
        key: "spark.task.maxFailures",
        fixed_at_start_up: true,
        get: |s| s.rdd.max_task_failures.show(),
        set: |s, text| Value::parse(text).map(|count| s.rdd.max_task_failures = count),
    },
    Setting {
        key: "spark.stage.maxConsecutiveAttempts",
        fixed_at_start_up: true,
        get: |s| s.rdd.max_stage_attempts.show(),
        set: |s, text| Value::parse(text).map(|count| s.rdd.max_stage_attempts = count),
    },
    Setting {
        key: "spark.rdd.cache.visibilityTracking.enabled",
        fixed_at_start_up: true,
        get: |s| s.rdd.visibility_tracking.show(),
        set: |s, text| Value::parse(text).map(|on| s.rdd.visibility_tracking = on),
    },
    Setting {
        key: "spark.rdd.compress",
        fixed_at_start_up: true,
        get: |s| s.rdd.compress.show(),
        set: |s, text| Value::parse(text).map(|on| s.rdd.compress = on),
    },
    Setting {
        key: "spark.files.maxPartitionBytes",
        fixed_at_start_up: true,
        get: |s| s.rdd.max_partition_bytes.show(),
        set: |s, text| Value::parse(text).map(|size| s.rdd.max_partition_bytes = size),
    },
    Setting {
        key: "spark.checkpoint.dir",
        fixed_at_start_up: true,
        get: |s| s.rdd.checkpoint_dir.show(),
        set: |s, text| Value::parse(text).map(|folder| s.rdd.checkpoint_dir = folder),
    },
    Setting {
        key: "spark.broadcast.blockSize",
        fixed_at_start_up: true,
        get: |s| PieceSize(s.broadcast.block_size).show(),
        set: |s, text| Value::parse(text).map(|PieceSize(size)| s.broadcast.block_size = size),
    },
    Setting {
        key: "spark.broadcast.compress",
        fixed_at_start_up: true,
        get: |s| s.broadcast.compress.show(),
        set: |s, text| Value::parse(text).map(|on| s.broadcast.compress = on),
    },
    Setting {
        key: "spark.broadcast.checksum",
        fixed_at_start_up: true,
        get: |s| s.broadcast.checksum.show(),
        set: |s, text| Value::parse(text).map(|on| s.broadcast.checksum = on),
    },
];

impl Setting {
    pub fn apply(&self, settings: &mut Settings, value: &str) -> Result<()> {
        (self.set)(settings, value.trim()).map_err(|accepted| Error::InvalidSetting {
            key: self.key,
            value: value.to_owned(),
            accepted,
        })
    }
}

pub(crate) fn keys() -> String {
    let keys: Vec<_> = all().map(|setting| setting.key).collect();
    keys.join(", ")
}

/// Whose setting a key names.
pub(crate) enum Owner {
    Charcloth(&'static Setting),
    /// It may mean something to Spark, and nothing here.
    Spark,
    /// DataFusion, or one of its extensions.
    DataFusion,
}

/// Looks keys up, and remembers which it has warned about.
#[derive(Default)]
pub(crate) struct Keys {
    warned: HashSet<String>,
}

impl Keys {
    pub fn owner(&mut self, key: &str) -> Result<Owner> {
        if let Some(setting) = all().find(|setting| setting.key == key) {
            Ok(Owner::Charcloth(setting))
        } else if key.starts_with("charcloth.") {
            Err(Error::UnknownSetting(key.to_owned()))
        } else if key.starts_with("spark.") {
            if self.warned.insert(key.to_owned()) {
                tracing::warn!("{key} means nothing to Charcloth, and is ignored");
            }
            Ok(Owner::Spark)
        } else {
            Ok(Owner::DataFusion)
        }
    }
}
