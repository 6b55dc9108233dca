//! Each suite passes the built-in plug-in, and catches ones with a single flaw.

mod broadcasts;
mod codecs;
mod masters;
mod partitioners;
mod pipelines;
mod policies;
mod replication;
mod runners;
mod stores;
mod transfers;

use std::panic::{self, AssertUnwindSafe};

/// Asserts that a suite fails, naming this rule and a seed.
#[track_caller]
fn assert_caught(rule: &str, suite: impl FnOnce()) {
    let failure = panic::catch_unwind(AssertUnwindSafe(suite)).expect_err("the flaw was missed");
    let message = failure.downcast_ref::<String>().unwrap();
    assert!(message.starts_with(&format!("broken rule: {rule}")), "{message}");
    assert!(message.contains("CHARCLOTH_TEST_SEED="), "{message}");
}

#[test]
fn the_built_in_plug_ins_follow_the_model_together() {
    charcloth_tests::block_manager::check(Default::default);
}
