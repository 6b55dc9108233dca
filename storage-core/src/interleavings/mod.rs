//! The crate's own code, with shuttle choosing which thread runs at each mutex, atomic and wait.
//!
//! A failure, or a deadlock, prints a schedule for `shuttle::replay`. Shuttle treats every atomic
//! as sequentially consistent, so these tests say nothing about weaker orderings.

mod eviction;
mod lifecycle;
mod locks;
pub(crate) mod node;
pub(crate) mod primitives;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner, thread};

const SCHEDULES: usize = 150;

/// Runs `scenario` under the same schedules each time. `CHARCLOTH_TEST_SCALE` multiplies them.
fn explore(scenario: fn()) {
    let scale = std::env::var("CHARCLOTH_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    // The first switches threads all the time. The second leaves one behind for a long while.
    Runner::new(RandomScheduler::new_from_seed(0, SCHEDULES * scale), config()).run(scenario);
    Runner::new(PctScheduler::new_from_seed(0, 3, SCHEDULES * scale), config()).run(scenario);
}

/// Runs a scenario of one thread, which needs shuttle only for its primitives.
pub(crate) fn run_once(scenario: fn()) {
    Runner::new(RandomScheduler::new_from_seed(0, 1), config()).run(scenario);
}

fn config() -> Config {
    let mut config = Config::new();
    config.silence_warnings = true;
    config.stack_size = 1 << 20;
    config
}

/// Runs each task on a thread of its own, until all have ended.
fn race(tasks: &[&(dyn Fn() + Sync)]) {
    thread::scope(|scope| {
        for task in tasks {
            scope.spawn(task);
        }
    });
}
