//! Queries against the oracle: random ones here, and chosen ones in the modules.

mod catalog;
mod fallbacks;
mod fills;
mod types;

use charcloth::Context;
use charcloth_tests::queries::{check, oracle};
use datafusion::prelude::SessionContext;

use crate::dataframe::fixtures::{hits, sorted};
use crate::support::{context_with, rows, rows_of};

/// A context and the oracle, with the same tables.
struct Both {
    ctx: Context,
    oracle: SessionContext,
}

impl Both {
    async fn new(settings: &[(&str, &str)], setup: &[&str]) -> Self {
        let both = Self { ctx: context_with(settings).await, oracle: oracle() };
        both.run(setup).await;
        both
    }

    async fn run(&self, statements: &[&str]) {
        for sql in statements {
            rows(&self.ctx, sql).await;
            self.expected(sql).await;
        }
    }

    async fn expected(&self, sql: &str) -> Vec<String> {
        rows_of(self.oracle.sql(sql).await.expect(sql)).await
    }

    /// Asserts that the query reads a cache, and has the oracle's rows.
    async fn assert_cached_rows(&self, sql: &str) {
        let (mut expected, before) = (self.expected(sql).await, hits(&self.ctx));
        expected.sort();
        assert_eq!(sorted(&self.ctx, sql).await, expected, "{sql}");
        assert_ne!(hits(&self.ctx), before, "{sql} reads no cache");
    }
}

#[test]
fn random_queries_give_the_oracles_answers_whatever_is_cached_changed_or_lost() {
    let counts = check(30, Context::builder);
    println!("{counts}");
    // One scenario that is being replayed says nothing of the shares.
    if std::env::var_os("CHARCLOTH_TEST_SEED").is_some() {
        return;
    }
    assert!(counts.cached * 3 > counts.cases * 2, "too few read a cache: {counts}");
    assert!(counts.with_rows * 3 > counts.cases * 2, "too few have rows: {counts}");
    assert!(counts.refused * 10 < counts.cases, "too many are refused: {counts}");
}
