//! The rows that a limit keeps, whatever order is needed above it.

use crate::support::{context, context_with, rows};

#[tokio::test]
async fn a_sort_above_a_limit_leaves_it_its_tie_breaks() {
    let ctx = context().await;
    let table = "CREATE TABLE t (a INT NOT NULL, b INT) AS VALUES (1, 1), (1, 2), (1, 3), (2, 4)";
    for statement in [table, "CACHE TABLE t"] {
        rows(&ctx, statement).await;
        let query = "SELECT * FROM (SELECT * FROM t ORDER BY a, b DESC LIMIT 2)
                     ORDER BY a NULLS FIRST";
        let mut found = rows(&ctx, query).await;
        found.sort();
        assert_eq!(found, ["1,2", "1,3"]);
    }
}

/// Checks the values of `b` that `limited` keeps, beneath each kind of node that needs an order.
async fn assert_keeps(limited: &str, expected: &[&str]) {
    for partitions in ["1", "2"] {
        let ctx = context_with(&[
            ("datafusion.execution.target_partitions", partitions),
            ("datafusion.optimizer.prefer_hash_join", "false"),
        ])
        .await;
        let values = "(1, 1), (1, 2), (1, 3), (1, 4), (2, 5)";
        let table = format!("CREATE TABLE t (a INT NOT NULL, b INT) AS VALUES {values}");
        rows(&ctx, "CREATE TABLE keys (k BIGINT, n INT) AS VALUES (1, 1), (2, 2)").await;
        for step in [&table, "CACHE TABLE t"] {
            rows(&ctx, step).await;
            let mut queries = vec![
                format!("SELECT b, k FROM ({limited}) JOIN keys ON a = k"),
                format!("SELECT b, n FROM ({limited}) JOIN keys ON a = n"),
            ];
            for key in ["a", "a NULLS FIRST", "a::BIGINT", "a, b", "b DESC"] {
                queries.extend([
                    format!("SELECT b, a FROM ({limited}) ORDER BY {key}"),
                    format!("SELECT b, a FROM ({limited}) ORDER BY {key} LIMIT 4"),
                    format!("SELECT b, a, rank() OVER (ORDER BY {key}) FROM ({limited})"),
                    format!("SELECT unnest(array_agg(b ORDER BY {key})) FROM ({limited})"),
                ]);
            }
            for sql in queries {
                let found = rows(&ctx, &sql).await;
                let mut found: Vec<_> =
                    found.iter().flat_map(|row| row.split(',').next()).collect();
                found.sort();
                assert_eq!(found, expected, "{sql} on {partitions} partitions, after {step}");
            }
        }
    }
}

#[tokio::test]
async fn a_limit_keeps_its_tie_breaks_beneath_whatever_needs_an_order() {
    assert_keeps("SELECT * FROM t ORDER BY a, b DESC LIMIT 2", &["3", "4"]).await;
    assert_keeps("SELECT * FROM t ORDER BY a NULLS FIRST, b DESC LIMIT 2", &["3", "4"]).await;
}

#[tokio::test]
async fn an_offset_skips_the_same_rows_beneath_whatever_needs_an_order() {
    assert_keeps("SELECT * FROM t ORDER BY a, b DESC LIMIT 2 OFFSET 1", &["2", "3"]).await;
    assert_keeps("SELECT * FROM t ORDER BY a, b DESC OFFSET 2", &["1", "2", "5"]).await;
}

#[tokio::test]
async fn an_offset_without_an_order_leaves_enough_rows_for_a_sort() {
    let ctx = context().await;
    for step in ["CREATE TABLE t AS SELECT value % 2 AS a FROM range(9)", "CACHE TABLE t"] {
        rows(&ctx, step).await;
        let sql = "SELECT * FROM (SELECT * FROM t LIMIT 3 OFFSET 2) ORDER BY a";
        assert_eq!(rows(&ctx, sql).await.len(), 3, "after {step}");
    }
}

#[tokio::test]
async fn a_limit_on_a_sorted_file_skips_no_row_group_that_matches_in_part() {
    let ctx = crate::support::context().await;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet").display().to_string();
    let table =
        "SELECT value AS id, CASE WHEN value < 30 THEN value % 2 ELSE 1 END AS z FROM range(60)";
    for sql in [
        format!("COPY ({table}) TO '{path}' OPTIONS ('format.max_row_group_size' '10')"),
        format!("CREATE EXTERNAL TABLE t STORED AS PARQUET WITH ORDER (id) LOCATION '{path}'"),
        "SET datafusion.execution.parquet.pushdown_filters = true".into(),
    ] {
        rows(&ctx, &sql).await;
    }
    assert_eq!(
        rows(&ctx, "SELECT id FROM t WHERE z = 1 ORDER BY id LIMIT 3").await,
        ["1", "3", "5"]
    );
}
