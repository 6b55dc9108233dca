//! What a user can tune.

use std::time::Duration;

use charcloth_storage_core::StorageLevel;
use datafusion::execution::SessionState;

/// The settings of the DataFrame cache. A change applies to later fills and queries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheSettings {
    /// The level of an entry that was given none.
    pub default_level: StorageLevel,
    /// The rows in a stored batch.
    pub batch_size: usize,
    /// Whether columns are encoded, or kept as plain Arrow.
    pub compressed: bool,
    /// Whether scans skip batches by their statistics.
    pub partition_pruning: bool,
    /// How often the files behind an entry are checked.
    pub revalidate: Revalidate,
}

impl Default for CacheSettings {
    fn default() -> Self {
        Self {
            default_level: StorageLevel::MEMORY_AND_DISK,
            batch_size: 10_000,
            compressed: true,
            partition_pruning: true,
            revalidate: Revalidate::Always,
        }
    }
}

/// How often the files behind an entry are checked for changes made from outside.
///
/// Writes through the engine reset an entry whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Revalidate {
    /// For every query.
    Always,
    /// For every query, but a large local folder only once Linux has reported a change in it. Linux
    /// reports no write through a memory map until its file is closed.
    Watch,
    /// For the first query after this long without a check.
    Every(Duration),
    /// Not while the entry is whole. `REFRESH` picks up changes.
    Never,
}

impl Revalidate {
    pub(crate) fn is_due(self, since_last_check: Duration) -> bool {
        match self {
            Self::Always | Self::Watch => true,
            Self::Every(interval) => since_last_check >= interval,
            Self::Never => false,
        }
    }
}

/// The session's settings that change what an expression gives.
#[derive(PartialEq)]
pub(crate) struct Semantics {
    time_zone: Option<String>,
    ansi: bool,
}

impl Semantics {
    pub fn of(state: &SessionState) -> Self {
        let execution = &state.config_options().execution;
        Self { time_zone: execution.time_zone.clone(), ansi: execution.enable_ansi_mode }
    }
}
