use std::sync::Arc;

use arrow::array::Int64Array;
use charcloth::Context;
use datafusion::common::stats::Precision;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};

use super::{cached_and_plain, numbered, plan, plan_text};
use crate::support::rows;

async fn scrambled() -> Context {
    let x = Int64Array::from_iter_values((0..100_000).map(|n| n * 7919 % 100_000));
    cached_and_plain(&numbered(vec![("x", Arc::new(x))]), &[]).await.0
}

#[tokio::test]
async fn a_cached_order_is_kept_and_needs_no_new_sort() {
    let ctx = scrambled().await;
    rows(&ctx, "CACHE TABLE sorted AS SELECT x, id FROM t ORDER BY x DESC").await;
    let expected: Vec<_> = (0..100_000).rev().map(|n| n.to_string()).collect();
    assert!(rows(&ctx, "SELECT x FROM sorted").await == expected);
    assert!(!plan_text(&ctx, "SELECT x FROM sorted ORDER BY x DESC").await.contains("Sort"));
    assert_eq!(rows(&ctx, "SELECT x FROM sorted ORDER BY x LIMIT 1").await, ["0"]);
    assert_eq!(rows(&ctx, "SELECT id FROM sorted ORDER BY id DESC LIMIT 1").await, ["99999"]);
}

#[tokio::test]
async fn a_cached_partitioning_needs_no_new_shuffle() {
    let ctx = scrambled().await;
    rows(
        &ctx,
        "CACHE TABLE grouped AS SELECT x, id % 2 AS odd, count(*) AS n FROM t GROUP BY x, id % 2",
    )
    .await;
    let matching = "SELECT x, odd, sum(n) FROM grouped GROUP BY x, odd";
    assert!(!plan_text(&ctx, matching).await.contains("RepartitionExec"));
    assert_eq!(rows(&ctx, matching).await.len(), 100_000);
    assert_eq!(
        rows(&ctx, "SELECT odd, sum(n) FROM grouped GROUP BY odd ORDER BY odd").await,
        ["0,50000", "1,50000"]
    );

    ctx.set("datafusion.execution.target_partitions", "3").await.unwrap();
    let joined = "SELECT count(*) FROM grouped g JOIN t ON g.x = t.x AND g.odd = t.id % 2";
    assert_eq!(rows(&ctx, joined).await, ["100000"]);
}

#[tokio::test]
async fn statistics_are_exact_only_for_all_the_rows() {
    let ctx = scrambled().await;
    let row_count = async |sql| {
        StatisticsContext::new()
            .compute(plan(&ctx, sql).await.as_ref(), &StatisticsArgs::new())
            .unwrap()
            .num_rows
    };
    assert_eq!(row_count("SELECT * FROM t").await, Precision::Exact(100_000));
    assert!(matches!(
        row_count("SELECT * FROM t WHERE x < 10000").await,
        Precision::Inexact(9000..11_000)
    ));

    let whole = "SELECT count(*), min(x), max(x) FROM t";
    assert!(!plan_text(&ctx, whole).await.contains("CacheScanExec"));
    assert_eq!(rows(&ctx, whole).await, ["100000,0,99999"]);
    assert_eq!(rows(&ctx, &format!("{whole} WHERE x > 9")).await, ["99990,10,99999"]);
    assert_eq!(
        rows(&ctx, "SELECT count(*) FROM (SELECT x FROM t LIMIT 15000 OFFSET 90000)").await,
        ["10000"]
    );
}
