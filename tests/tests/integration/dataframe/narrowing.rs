//! A cached filter or projection serves narrower queries on its table, and no others.

use charcloth::prelude::*;
use futures::future::join;

use super::fixtures::{Tally, assert_uncached_rows, frame, hits, row_counts, run, sorted, staff};
use crate::support::{context, rows};

const TABLE: &str = "CREATE TABLE t (a INT, b BIGINT, x DOUBLE, s VARCHAR) AS VALUES
    (1, 10, 0.0, 'ant'), (2, 20, -0.0, 'bee'), (3, 0, 'NaN', 'cat'), (4, 40, 1.5, NULL),
    (5, NULL, NULL, 'eel'), (NULL, 60, -2.5, 'fox')";

/// Whether `query` reads a cache of `view`. Its rows are checked either way.
async fn is_served(view: &str, query: &str) -> bool {
    let ctx = staff().await;
    run(&ctx, &[TABLE, &format!("CACHE TABLE v AS {view}")]).await;
    assert_uncached_rows(&ctx, &[TABLE], &[query]).await;
    hits(&ctx) == [1]
}

async fn is_implied(cached: &str, asked: &str) -> bool {
    let view = format!("SELECT * FROM t WHERE {cached}");
    is_served(&view, &format!("SELECT a, b, s FROM t AS u WHERE {asked}")).await
}

#[tokio::test]
async fn a_filter_serves_those_that_imply_it() {
    for (cached, asked) in [
        ("a > 1", "a > 1"),
        ("a > 1", "a > 2"),
        ("a > 1", "2 <= a"),
        ("a >= 2", "a = 2"),
        ("a > 1", "b < 50 AND a BETWEEN 2 AND 4"),
        ("a > 1", "a IN (2, 3, 5, 7, 11)"),
        ("a > 1", "a = 2 OR (a > 3 AND b > 0)"),
        ("a <> 3", "a < 3"),
        ("a IN (1, 2, 3, 4, 9)", "a = 2"),
        ("a IN (1, 2, 3, 4, 9)", "a IN (4, 3, 2, 1)"),
        ("a NOT IN (1, 2, 7, 8, 9)", "a = 3"),
        ("a < 2 OR b > 30", "b > 35"),
        ("a > 1 AND b > 5", "b > 10 AND s < 'd' AND a > 1"),
        ("a IS NOT NULL", "a < 3"),
        ("s >= 'b'", "s = 'cat'"),
        ("s LIKE '%e%'", "s LIKE '%e%' AND a > 2"),
        ("x > 0", "x > 1"),
        ("a + b > 10", "a + b > 30"),
    ] {
        assert!(is_implied(cached, asked).await, "{cached} should serve {asked}");
    }
}

#[tokio::test]
async fn a_filter_serves_none_that_passes_another_row() {
    for (cached, asked) in [
        ("a > 2", "a > 1"),
        ("a > 2", "a >= 2"),
        ("a < 3", "a <= 3"),
        ("a = 2", "a >= 2"),
        ("a > 1", "a <> 1"),
        ("a <> 3", "a > 2"),
        ("a > 1", "b > 1"),
        ("a > 1", "a > 2 OR b = 10"),
        ("a > 1", "a IN (1, 2, 3, 5, 7)"),
        ("a > 1", "a NOT IN (2, 3, 4, 5, 7)"),
        ("a > 1", "a > 2 OR a IS NULL"),
        ("a > 1", "(a > 2) IS NOT TRUE"),
        ("a > 1 AND b > 5", "a > 2"),
        ("a IN (1, 2, 3, 4, 9)", "a = 5"),
        ("a NOT IN (1, 2, 7, 8, 9)", "a > 1"),
        ("a IS NOT NULL", "a IS DISTINCT FROM 3"),
        ("x > -0.0", "x >= 0.0"),
        ("x IN (0.0, 1.5, 2.5, 3.5, 4.5)", "x = 0.0"),
    ] {
        assert!(!is_implied(cached, asked).await, "{cached} must not serve {asked}");
    }
}

#[tokio::test]
async fn a_projection_serves_queries_that_its_columns_are_enough_for() {
    let view = "SELECT b AS total, upper(s) AS loud, a FROM t WHERE x < 1";
    for (query, expected) in [
        ("SELECT sum(b) FROM t WHERE x < 1", true),
        ("SELECT count(*) FROM t WHERE x < 1 AND a > 1", true),
        ("SELECT upper(s) || '!', b + 1 FROM t WHERE x < 1 AND upper(s) > 'B'", true),
        ("SELECT p.name, t.b FROM people p JOIN t ON p.id = t.a WHERE t.x < 1", true),
        ("SELECT name FROM people WHERE id IN (SELECT a FROM t WHERE x < 1 AND b > 10)", true),
        ("SELECT s FROM t WHERE x < 1", false),
        ("SELECT b FROM t WHERE x < 0", false),
        ("SELECT b FROM t", false),
    ] {
        assert_eq!(is_served(view, query).await, expected, "{query}");
    }
}

#[tokio::test]
async fn a_limit_a_random_sample_and_another_table_serve_nothing_narrower() {
    let query = "SELECT a FROM t WHERE a > 2";
    assert!(!is_served("SELECT * FROM t WHERE a > 1 LIMIT 1", query).await);
    assert!(!is_served("SELECT * FROM t WHERE a > 1 AND random() < 0.5", query).await);
    assert!(
        !is_served("SELECT id FROM teams WHERE id > 1", "SELECT id FROM people WHERE id > 2").await
    );
}

#[tokio::test]
async fn a_stored_expression_is_not_computed_again_and_the_smallest_entry_is_read() {
    let ctx = context().await;
    let tally = Tally::register(&ctx);
    let caches = [
        "CACHE TABLE few AS SELECT a, tally(b) AS n FROM t WHERE a > 2",
        "CACHE TABLE many AS SELECT a, tally(b) AS n FROM t WHERE a > 1",
    ];
    run(&ctx, &[TABLE, caches[0], caches[1]]).await;
    let computed = tally.rows();
    assert_eq!(sorted(&ctx, "SELECT tally(b) FROM t WHERE a > 3").await, ["40", "NULL"]);
    assert_eq!((tally.rows(), hits(&ctx)), (computed, vec![1, 0]));
}

#[tokio::test]
async fn a_wider_entry_that_cannot_be_filled_adds_no_error() {
    let ctx = context().await;
    run(&ctx, &[TABLE, "CACHE LAZY TABLE v AS SELECT * FROM t WHERE 100 / b > 3"]).await;
    let query = "SELECT a FROM t WHERE coalesce(a, 0) = 1 AND 100 / b > 3";
    assert_uncached_rows(&ctx, &[TABLE], &[query]).await;
    run(&ctx, &["CACHE LAZY TABLE w AS SELECT a, 100 / b AS ratio FROM t"]).await;
    assert_eq!(sorted(&ctx, "SELECT a FROM t WHERE a > 3").await, ["4", "5"]);
    assert_eq!(row_counts(&ctx), [0, 0]);
}

#[tokio::test]
async fn entries_that_cover_each_other_fill_together_and_follow_writes() {
    let ctx = context().await;
    run(&ctx, &[TABLE]).await;
    let first = frame(&ctx, "SELECT a, b FROM t WHERE a > 3").await.cache().await.unwrap();
    let second = frame(&ctx, "SELECT b, a FROM t WHERE a > 3").await.cache().await.unwrap();
    let (ours, theirs) = join(first.clone().count(), second.clone().count()).await;
    assert_eq!((ours.unwrap(), theirs.unwrap()), (2, 2));

    run(&ctx, &["INSERT INTO t VALUES (9, 90, 0, '')", "DELETE FROM t WHERE a > 4 AND a < 9"])
        .await;
    assert_eq!(sorted(&ctx, "SELECT b FROM t WHERE a > 4").await, ["90"]);
    assert_eq!(second.storage_level(), StorageLevel::MEMORY_AND_DISK);
}

#[tokio::test]
async fn explain_shows_a_narrower_hit_and_fills_nothing() {
    let ctx = context().await;
    run(&ctx, &[TABLE, "CACHE LAZY TABLE v AS SELECT * FROM t WHERE a > 1"]).await;
    let explain = async || rows(&ctx, "EXPLAIN SELECT b FROM t WHERE a > 2").await.concat();
    assert!(explain().await.contains("UnfilledCacheExec"));
    assert_eq!(row_counts(&ctx), [0]);
    run(&ctx, &["SELECT b FROM t WHERE a > 3"]).await;
    assert!(explain().await.contains("CacheScanExec"));
}
