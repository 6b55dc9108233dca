//! Random tables, queries and cache operations, with every answer compared with plain DataFusion's.
//!
//! A *scenario* makes a context, a few tables of random types in memory and in files, and then takes
//! random steps: it asks queries, caches and uncaches, writes, changes files from outside, evicts
//! blocks and loses them. A *case* is one query whose answer was compared with the [`oracle`]'s.
//!
//! ```no_run
//! use charcloth::Context;
//! use charcloth::storage::Lru;
//!
//! let builder = || Context::builder().eviction_policy(Lru::default());
//! let counts = charcloth_tests::queries::check(20, builder);
//! println!("{counts}");
//! ```

mod answer;
mod blocks;
mod compound;
mod counts;
mod engines;
mod expression;
mod files;
mod literal;
mod nearby;
mod oracle;
mod predicate;
mod query;
mod relation;
mod scenario;
mod select;
mod settings;
mod table;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use charcloth::ContextBuilder;
use parking_lot::Mutex;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub use self::counts::Counts;
pub use self::oracle::oracle;
use self::scenario::Scenario;
use crate::seeds::seeds;

/// A run stops once this many scenarios have failed.
const MOST_FAILURES: usize = 10;

/// DataFusion's planner recurses deeply when it is built without optimisation.
pub(crate) const STACK_BYTES: usize = 32 << 20;

/// Runs `scenarios` scenarios on all cores, each in a context that `builder` starts. Panics if an
/// answer differs from the oracle's, and prints the seed and the steps of its scenario.
///
/// The scenarios set the budget, the local folder and the batch sizes themselves. They are the same
/// on every run, and are chosen as in [`for_seeds`](crate::for_seeds).
pub fn check(scenarios: u32, builder: impl Fn() -> ContextBuilder + Sync) -> Counts {
    let seeds = Mutex::new(seeds(scenarios));
    let (counts, failed) = (Mutex::new(Counts::default()), Mutex::new(Vec::new()));
    let next_seed = || seeds.lock().next().filter(|_| failed.lock().len() < MOST_FAILURES);
    let work = || {
        while let Some(seed) = next_seed() {
            match run(seed, &builder) {
                Some(own) => *counts.lock() += own,
                None => failed.lock().push(seed),
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            let worker = thread::Builder::new().stack_size(STACK_BYTES);
            worker.spawn_scoped(scope, work).expect("a thread");
        }
    });
    let (counts, failed) = (counts.into_inner(), failed.into_inner());
    assert!(failed.is_empty(), "the seeds {failed:?} failed; the others had {counts}");
    counts
}

/// One scenario, on one thread so that it replays. `None` if it failed.
fn run(seed: u32, builder: &impl Fn() -> ContextBuilder) -> Option<Counts> {
    // XorShift starts poorly from a seed that is mostly zeros.
    let bytes = (u128::from(seed) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835);
    let rng = TestRng::from_seed(RngAlgorithm::XorShift, &bytes.to_le_bytes());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let (runtime, mut steps) = (runtime.expect("a runtime"), Vec::new());
    let scenario = || runtime.block_on(Scenario::run(rng, builder(), &mut steps));
    let outcome = catch_unwind(AssertUnwindSafe(scenario));
    if let Err(panic) = &outcome {
        let message = panic.downcast_ref::<String>().map_or("a panic", String::as_str);
        let steps = steps.join("\n  ");
        eprintln!(
            "CHARCLOTH_TEST_SEED={seed} fails at the last of these steps:\n  {steps}\n{message}\n"
        );
    }
    outcome.ok()
}
