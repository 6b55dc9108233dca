//! Property-based tests that you can point at your own Charcloth plug-ins.
//!
//! [`arrays`] makes awkward Arrow arrays of every type, and [`encoding`] checks a
//! [`ColumnEncoding`](charcloth_storage_columnar::ColumnEncoding) against them.

pub mod arrays;
pub mod encoding;
#[cfg(feature = "sql")]
pub mod slt;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestCaseError, TestRng, TestRunner};

/// Calls `check` with `cases` generators, and panics with the seed of one for which it panics.
///
/// The seeds are the same on every run. For a long run, set `CHARCLOTH_TEST_SCALE` to the number by
/// which to multiply the cases.
pub fn for_seeds(cases: u32, check: impl Fn(&mut TestRng)) {
    let scale = std::env::var("CHARCLOTH_TEST_SCALE");
    let scale = scale.map_or(1, |scale| scale.parse().expect("CHARCLOTH_TEST_SCALE is a number"));
    let config = Config { cases: cases * scale, failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::XorShift));
    let outcome = runner.run(&any::<[u8; 16]>().no_shrink(), |seed| {
        check(&mut TestRng::from_seed(RngAlgorithm::XorShift, &seed));
        Ok::<_, TestCaseError>(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// One of `items`, which must not be empty.
pub fn pick<T: Clone>(rng: &mut TestRng, items: &[T]) -> T {
    items[rng.random_range(0..items.len())].clone()
}
