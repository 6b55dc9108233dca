//! What a user can tune.

use std::time::Duration;

/// The settings of a [`ContextCleaner`](crate::ContextCleaner), fixed when it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanerSettings {
    /// Whether things are cleaned once nothing refers to them.
    pub reference_tracking: bool,
    /// The time between two sweeps. It must not be zero.
    pub periodic_interval: Duration,
}

impl Default for CleanerSettings {
    fn default() -> Self {
        Self { reference_tracking: true, periodic_interval: Duration::from_mins(30) }
    }
}
