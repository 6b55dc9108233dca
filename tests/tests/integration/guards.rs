//! Queries that plain DataFusion gets wrong.

mod limits;
mod padding;
mod sort_keys;

use datafusion::prelude::{col, lit};

use crate::support::{context, context_with, rows, rows_of};

#[tokio::test]
async fn a_cast_that_does_not_keep_order_has_its_own_extremes() {
    let (ctx, folder) = (context().await, tempfile::tempdir().unwrap());
    let path = folder.path().join("t.parquet");
    rows(&ctx, &format!("COPY (SELECT value AS n FROM range(-3, 201)) TO '{}'", path.display()))
        .await;
    ctx.register_parquet("t", path.to_str().unwrap(), Default::default()).await.unwrap();
    for _ in 0..2 {
        let casts = "(SELECT CAST(n AS VARCHAR) AS text, CAST(n AS BOOLEAN) AS flag FROM t)";
        assert_eq!(
            rows(&ctx, &format!("SELECT max(text), min(flag) FROM {casts}")).await,
            ["99,false"]
        );
        assert_eq!(rows(&ctx, "SELECT max(CAST(n AS VARCHAR)) FROM t").await, ["99"]);
        rows(&ctx, "CACHE TABLE t").await;
    }
}

#[tokio::test]
async fn a_projection_that_is_repeated_is_applied_each_time() {
    let ctx = context().await;
    rows(&ctx, "CREATE TABLE t AS SELECT 1 AS a, 10 AS b").await;
    let start = ctx.sql("SELECT a + 0 AS x, b + 0 AS y FROM t").await.unwrap();
    let (mut added, mut doubled, mut swapped) = (start.clone(), start.clone(), start);
    for step in 1..=5 {
        added =
            added.with_column("x", col("x") + lit(1)).unwrap().select_columns(&["x", "y"]).unwrap();
        doubled = doubled.with_column("x", col("x") + col("x")).unwrap();
        swapped = swapped.select([col("y").alias("x"), col("x").alias("y")]).unwrap();
        assert_eq!(rows_of(added.clone()).await, [format!("{},10", 1 + step)]);
        assert_eq!(rows_of(doubled.clone()).await, [format!("{},10", 1 << step)]);
        assert_eq!(rows_of(swapped.clone()).await, [["1,10", "10,1"][step % 2]]);
    }
    let sql = "SELECT x + 1 AS x FROM (SELECT x + 1 AS x FROM (SELECT a AS x FROM t) LIMIT 5)";
    assert_eq!(rows(&ctx, sql).await, ["3"]);
}

#[tokio::test]
async fn grouped_extremes_of_floats_follow_the_total_order_however_the_rows_come() {
    let ctx = context_with(&[("spark.sql.inMemoryColumnarStorage.batchSize", "100")]).await;
    let x = "CASE WHEN value = 900 THEN 'NaN' WHEN value % 2 = 1 THEN '-inf' ELSE value || '' END";
    let table = format!(
        "SELECT value % 2 AS k, CAST({x} AS DOUBLE) AS x, CAST({x} AS REAL) AS r FROM range(1000)"
    );
    rows(&ctx, &format!("CREATE TABLE t AS {table}")).await;
    for _ in 0..2 {
        let sql = "SELECT k, min(x), max(x), max(r) FROM t GROUP BY k ORDER BY k";
        assert_eq!(rows(&ctx, sql).await, ["0,0.0,NaN,NaN", "1,-inf,-inf,-inf"]);
        let top = "SELECT k, max(x) AS m FROM t GROUP BY k ORDER BY m DESC LIMIT 1";
        assert_eq!(rows(&ctx, top).await, ["0,NaN"]);
        rows(&ctx, "CACHE TABLE t").await;
    }
}

#[tokio::test]
async fn a_comparison_sees_the_value_that_a_cast_gives() {
    let (noon, brussels) =
        ("TIMESTAMP '2024-06-01T12:00:00'", "Timestamp(ns, \"Europe/Brussels\")");
    let ten_utc = "('2024-06-01T10:00:00' AT TIME ZONE 'UTC')";
    let (seconds, price) = (format!("arrow_cast({noon}, 'Timestamp(s)')"), "1.25::DECIMAL(5, 2)");
    let cases = [
        (noon, "x AT TIME ZONE 'Europe/Brussels'", format!("y = {ten_utc}"), "1"),
        (noon, &format!("arrow_cast(x, '{brussels}')"), format!("{ten_utc} < y"), "0"),
        (&seconds, "CAST(x AS TIMESTAMP)", "y >= TIMESTAMP '2024-06-01T12:00:00.5'".into(), "0"),
        (price, "CAST(x AS INT)", "y = 1".into(), "1"),
        (price, "CAST(x AS INT)", "y IN (1, 3, 5, 7, 9)".into(), "1"),
        (price, "CAST(x AS BIGINT)", "y BETWEEN 0 AND 2 - 1".into(), "1"),
        (price, "CAST(x AS DECIMAL(5, 1))", "y <> 1.3::DECIMAL(5, 1)".into(), "0"),
        ("300", "TRY_CAST(x AS TINYINT)", "y > 5".into(), "0"),
    ];
    for (value, cast, condition, count) in cases {
        let ctx = context().await;
        rows(&ctx, &format!("CREATE TABLE t AS SELECT {value} AS x")).await;
        rows(&ctx, &format!("CREATE VIEW v AS SELECT {cast} AS y FROM t")).await;
        let filtered = format!("SELECT count(*) FROM v WHERE {condition}");
        let grouped = format!("SELECT count(*) FILTER (WHERE {condition}) FROM v GROUP BY y");
        for step in ["CLEAR CACHE", "CACHE TABLE t", "CACHE TABLE v"] {
            rows(&ctx, step).await;
            for sql in [&filtered, &grouped] {
                assert_eq!(rows(&ctx, sql).await, [count], "{cast}: {sql}, after {step}");
            }
        }
    }
}

#[tokio::test]
async fn a_cast_that_keeps_values_is_still_taken_off_its_column() {
    let ctx = context().await;
    let columns = "1::INT AS n, arrow_cast(0, 'Timestamp(s)') AS at, 1.5::DECIMAL(5, 1) AS price";
    rows(&ctx, &format!("CREATE TABLE t AS SELECT {columns}")).await;
    let conditions = "n::BIGINT = 1 AND at::TIMESTAMP < TIMESTAMP '2024-01-01' AND price > 1";
    let frame = ctx.sql(&format!("SELECT n FROM t WHERE {conditions}")).await.unwrap();
    let plan = frame.into_optimized_plan().unwrap().to_string();
    assert!(plan.contains("t.n = Int32(1)") && !plan.contains("CAST"), "{plan}");
}

#[tokio::test]
async fn a_constant_condition_that_is_not_true_leaves_no_grand_total() {
    let ctx = context().await;
    rows(&ctx, "CREATE TABLE t AS SELECT value AS n FROM range(3)").await;
    rows(&ctx, "CREATE VIEW total AS SELECT 'all' AS label, count(*) AS size FROM t").await;
    for step in ["CLEAR CACHE", "CACHE TABLE t", "CACHE TABLE total"] {
        rows(&ctx, step).await;
        for sql in [
            "SELECT * FROM total WHERE label = 'some'",
            "SELECT * FROM total WHERE size < 5 AND size <> NULL",
            "SELECT n, count(*) FROM t GROUP BY ROLLUP (n) HAVING count(*) < 5 AND NULL",
        ] {
            assert_eq!(rows(&ctx, sql).await, [""; 0], "{sql}, after {step}");
        }
        assert_eq!(rows(&ctx, "SELECT * FROM total WHERE label = 'all'").await, ["all,3"]);
    }
}

#[tokio::test]
async fn the_first_groups_of_an_order_are_the_first_of_all_the_groups() {
    let ctx = context().await;
    let values = "(1, 'NaN'::double), (2, 'NaN'::double), (3, 0.0), (4, -0.0), (5, 1.0)";
    rows(&ctx, &format!("CREATE TABLE t (k INT, x DOUBLE) AS VALUES {values}")).await;
    for step in ["CLEAR CACHE", "CACHE TABLE t"] {
        rows(&ctx, step).await;
        for (sql, expected) in [
            ("SELECT DISTINCT x FROM t ORDER BY x DESC LIMIT 5", &["NaN", "1.0", "0.0"][..]),
            (
                "SELECT x, max(k) AS m FROM t GROUP BY x ORDER BY m DESC LIMIT 5",
                &["1.0,5", "0.0,4", "NaN,2"],
            ),
            ("SELECT k % 3 AS k FROM (SELECT DISTINCT k FROM t) ORDER BY k LIMIT 1", &["0"]),
        ] {
            assert_eq!(rows(&ctx, sql).await, expected, "{sql}, after {step}");
        }
    }
}

#[tokio::test]
async fn a_field_of_a_cached_struct_is_read_under_a_filter_and_a_limit() {
    let ctx = context().await;
    rows(&ctx, "CREATE TABLE t AS SELECT value AS k, named_struct('a', value) AS s FROM range(3)")
        .await;
    rows(&ctx, "CACHE TABLE v AS SELECT s, k, k + 1 AS e FROM t").await;
    assert_eq!(rows(&ctx, "SELECT s, k, s['a'] FROM v WHERE e > 2 LIMIT 3").await, ["{a: 2},2,2"]);
}

#[tokio::test]
async fn a_union_is_sorted_though_one_side_has_a_constant_key() {
    let ctx = context().await;
    rows(&ctx, "CREATE TABLE t AS SELECT value AS k FROM range(2)").await;
    rows(&ctx, "CACHE TABLE v AS SELECT 7::BIGINT AS a, k + 1 AS b FROM t").await;
    let union = "SELECT b AS x, a AS y FROM v WHERE b > 1 UNION ALL SELECT b AS x, b AS y FROM v";
    let sql = format!("SELECT y, x FROM ({union}) AS u ORDER BY y DESC");
    assert_eq!(rows(&ctx, &sql).await, ["7,2", "2,2", "1,1"]);
}

#[tokio::test]
async fn null_in_a_list_stays_unknown_beside_another_list() {
    let ctx = context().await;
    rows(&ctx, "CREATE TABLE n AS SELECT value::INT AS x FROM range(1, 7)").await;
    for step in ["CLEAR CACHE", "CACHE TABLE n"] {
        rows(&ctx, step).await;
        for (condition, expected) in [
            ("x IN (1, 2, 3, 4) AND x NOT IN (1, NULL, 7, 8)", "false NULL NULL NULL false false"),
            ("x IN (1, 2, 3, NULL) AND x IN (3, 4, 7, 8)", "false false true NULL false false"),
            ("x NOT IN (1, 2, 7, NULL) OR x NOT IN (1, 3, 7, 8)", "false true NULL true true true"),
            ("x IN (NULL, NULL) AND x IN (1, 2, 7, 8)", "NULL NULL false false false false"),
        ] {
            let values = rows(&ctx, &format!("SELECT {condition} FROM n ORDER BY x")).await;
            assert_eq!(values.join(" "), expected, "{condition}");
            let passing = rows(&ctx, &format!("SELECT x FROM n WHERE {condition}")).await;
            assert_eq!(passing.len(), expected.matches("true").count(), "{condition}");
        }
    }
}
