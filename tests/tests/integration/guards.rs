//! Queries that plain DataFusion gets wrong.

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
