//! Randomness that is the same on every run.

use std::cell::Cell;
use std::env;
use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestError, TestRng, TestRunner};

/// Calls `check` with `cases` generators, and panics with the seed of one for which it panics.
///
/// The seeds are the same on every run. For a long run, set `CHARCLOTH_TEST_SCALE` to the number by
/// which to multiply the cases. `CHARCLOTH_TEST_SEED` runs one seed, or a range such as `100..200`.
pub fn for_seeds(cases: u32, check: impl Fn(&mut TestRng)) {
    let (seeds, next) = (seeds(cases), Cell::new(0));
    let config = Config { cases: seeds.end, failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::XorShift));
    let outcome = runner.run(&any::<[u8; 16]>().no_shrink(), |state| {
        if seeds.contains(&next.get()) {
            check(&mut TestRng::from_seed(RngAlgorithm::XorShift, &state));
        }
        next.set(next.get() + 1);
        Ok(())
    });
    if let Err(TestError::Fail(reason, _) | TestError::Abort(reason)) = outcome {
        panic!("{reason}\nreplay with CHARCLOTH_TEST_SEED={}", next.get());
    }
}

/// The seeds to run, where the quick mode has `cases` of them.
pub(crate) fn seeds(cases: u32) -> Range<u32> {
    let Ok(seeds) = env::var("CHARCLOTH_TEST_SEED") else {
        return 0..cases * scale();
    };
    let parse = |seed: &str| seed.parse().expect("CHARCLOTH_TEST_SEED is a number or a range");
    match seeds.split_once("..") {
        Some((start, end)) => parse(start)..parse(end),
        None => parse(&seeds)..parse(&seeds) + 1,
    }
}

/// The number by which a long run multiplies its cases.
fn scale() -> u32 {
    let scale = env::var("CHARCLOTH_TEST_SCALE");
    scale.map_or(1, |scale| scale.parse().expect("CHARCLOTH_TEST_SCALE is a number"))
}

/// One of `items`, which must not be empty.
pub fn pick<T: Clone>(rng: &mut TestRng, items: &[T]) -> T {
    items[rng.random_range(0..items.len())].clone()
}
