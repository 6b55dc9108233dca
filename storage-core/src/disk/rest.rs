//! Leaving alone, for a while, something that has failed.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Debug)]
pub(super) struct Rest {
    length: Duration,
    since: Mutex<Option<Instant>>,
}

impl Rest {
    pub(super) fn of(length: Duration) -> Self {
        Self { length, since: Mutex::default() }
    }

    pub(super) fn begin(&self) {
        *self.since.lock() = Some(Instant::now());
    }

    pub(super) fn is_on(&self) -> bool {
        self.since.lock().is_some_and(|since| since.elapsed() < self.length)
    }
}
