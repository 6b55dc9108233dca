//! `ORDER BY` a name that the input has for another column.

use datafusion::prelude::col;

use crate::support::{context, rows, rows_of};

const TABLE: &str = "CREATE TABLE t (x INT, y INT) AS VALUES (1, 30), (2, 10), (3, 20)";

/// Its columns belong to no table.
const SUBQUERY: &str = "(SELECT x AS a, y AS b FROM t)";

#[tokio::test]
async fn a_sort_key_is_the_output_of_that_name() {
    let ctx = context().await;
    let swapped = format!("SELECT b AS a, a AS b FROM {SUBQUERY}");
    for step in [TABLE, "CACHE TABLE t"] {
        rows(&ctx, step).await;
        for sql in [
            format!("{swapped} ORDER BY a"),
            format!("{swapped} ORDER BY 1"),
            format!("{swapped} ORDER BY -a DESC LIMIT 3"),
            format!("{swapped} GROUP BY 1, 2 ORDER BY a"),
            format!("{swapped} JOIN (SELECT x AS k FROM t) ON a = k ORDER BY a"),
            format!("({swapped}) ORDER BY a"),
            format!("{swapped} |> ORDER BY a"),
            format!("SELECT * FROM {SUBQUERY} |> SELECT b AS a, a AS b |> ORDER BY a"),
            format!("SELECT * REPLACE (b AS a, a AS b) FROM {SUBQUERY} ORDER BY a"),
            format!("SELECT b + 0 AS a, (A) AS old FROM {SUBQUERY} ORDER BY a"),
            format!("SELECT b AS a, a AS old FROM {SUBQUERY} GROUP BY 1, 2 ORDER BY a"),
            "SELECT y AS x, x AS y FROM t ORDER BY x".to_owned(),
        ] {
            assert_eq!(rows(&ctx, &sql).await, ["10,2", "20,3", "30,1"], "{sql}, after {step}");
        }
    }
}

#[tokio::test]
async fn every_statement_that_holds_a_query_sorts_by_the_output() {
    let (ctx, folder) = (context().await, tempfile::tempdir().unwrap());
    let first = format!("SELECT b AS a, a AS b FROM {SUBQUERY} ORDER BY a LIMIT 1");
    let path = folder.path().join("first.parquet").display().to_string();
    for statement in [
        TABLE.to_owned(),
        format!("CREATE VIEW viewed AS {first}"),
        format!("CREATE TABLE stored AS WITH inner_query AS ({first}) SELECT * FROM inner_query"),
        format!("CACHE TABLE cached AS {first}"),
        format!("COPY ({first}) TO '{path}'"),
        format!("CREATE EXTERNAL TABLE copied STORED AS PARQUET LOCATION '{path}'"),
    ] {
        rows(&ctx, &statement).await;
    }
    for name in ["viewed", "stored", "cached", "copied"] {
        assert_eq!(rows(&ctx, &format!("SELECT * FROM {name}")).await, ["10,2"], "{name}");
    }
}

#[tokio::test]
async fn a_dataframe_with_an_alias_sorts_by_the_output() {
    let ctx = context().await;
    rows(&ctx, TABLE).await;
    let frame = ctx.sql(SUBQUERY).await.unwrap().alias("u").unwrap();
    let swapped = frame.select([col("b").alias("a"), col("a").alias("b")]).unwrap();
    assert_eq!(rows_of(swapped.sort_by(vec![col("a")]).unwrap()).await, ["10,2", "20,3", "30,1"]);
}

#[tokio::test]
async fn a_float_that_equals_zero_is_still_sorted_by_its_sign() {
    let ctx = context().await;
    rows(&ctx, "CREATE TABLE z (x DOUBLE, id INT) AS VALUES (-0.0, 2), (0.0, 1), (-0.0, 3)").await;
    for step in ["CLEAR CACHE", "CACHE TABLE z", "CACHE TABLE z OPTIONS (sortBy 'x, id')"] {
        rows(&ctx, step).await;
        let by_sign = "SELECT id FROM z WHERE x = 0.0 ORDER BY x DESC, id DESC";
        assert_eq!(rows(&ctx, by_sign).await, ["1", "3", "2"], "{step}");
        let by_id = "SELECT id FROM z WHERE x = 0.0 ORDER BY id";
        assert_eq!(rows(&ctx, by_id).await, ["1", "2", "3"], "{step}");
    }
}
