use std::sync::Arc;

use arrow::array::Int64Array;
use charcloth::Context;
use datafusion::common::stats::Precision;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};

use super::{cached_and_plain, metric, numbered, plan, plan_text};
use crate::support::{context_with, error, rows, rows_of};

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
async fn a_table_that_is_cached_sorted_skips_chunks_until_it_is_unsorted() {
    let ctx = scrambled().await;
    let narrow = "SELECT count(*), sum(x) FROM t WHERE x BETWEEN 100 AND 199";
    for (sort_by, skipped) in
        [("('sortBy' 'X, id')", 8), ("(storageLevel disk_only)", 8), ("(sortby '')", 0)]
    {
        rows(&ctx, &format!("CACHE TABLE t OPTIONS {sort_by}")).await;
        assert_eq!(rows(&ctx, narrow).await, ["100,14950"]);
        assert_eq!(metric(&ctx, narrow, "chunks_skipped").await, skipped, "{sort_by}");
        assert_eq!(rows(&ctx, "SELECT x FROM t ORDER BY x LIMIT 2").await, ["0", "1"]);
    }
}

#[tokio::test]
async fn a_sort_that_fails_leaves_the_entry_in_its_old_order() {
    let ctx = scrambled().await;
    let query = MemoryConsumer::new("a large query").register(&ctx.runtime_env().memory_pool);
    query.grow(ctx.block_manager().max_memory() as usize);
    assert!(error(&ctx, "CACHE TABLE t OPTIONS (sortBy x)").await.contains("memory"));
    drop(query);
    assert_eq!(metric(&ctx, "SELECT id FROM t WHERE x = 50000", "chunks_from_memory").await, 10);
    assert_eq!(rows(&ctx, "SELECT x FROM t WHERE id < 3").await, ["0", "7919", "15838"]);
}

#[tokio::test]
async fn a_cancelled_statement_leaves_the_entry_its_name_and_order() {
    let ctx = context_with(&[]).await;
    rows(&ctx, "CREATE TABLE t AS VALUES (3), (1), (2)").await;
    let frame = ctx.table("t").await.unwrap().cache().await.unwrap();
    let name = || ctx.cache_manager().entries().remove(0).name;
    let own_name = name();
    // The fill's tasks cannot run while this thread does.
    let mut statement = Box::pin(ctx.sql("CACHE TABLE t OPTIONS (sortBy column1)"));
    assert!(futures::poll!(&mut statement).is_pending());
    assert_eq!(name(), "t");
    drop(statement);
    assert_eq!(name(), own_name);
    assert_eq!(rows_of(frame).await, ["3", "1", "2"]);
}

#[tokio::test]
async fn a_sort_that_cannot_be_followed_is_refused_by_its_cause() {
    let ctx = scrambled().await;
    for (rest, cause) in [
        ("t OPTIONS (sortBy y)", "no one column is named 'y'"),
        ("v OPTIONS (sortBy l) AS SELECT [x] AS l FROM t", "which is of type List"),
        ("v OPTIONS (sortBy x) AS SELECT x FROM t ORDER BY id", "the query has an order"),
    ] {
        let error = ctx.sql(&format!("CACHE TABLE {rest}")).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(rows(&ctx, "SHOW CACHE").await.len(), 1);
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

#[tokio::test]
async fn what_a_cached_plan_knew_of_its_columns_spares_a_sort() {
    let ctx = scrambled().await;
    let columns = "7 AS seven, value AS n, value AS same, -value AS negative";
    rows(&ctx, &format!("CACHE TABLE known AS SELECT {columns} FROM range(5)")).await;
    for order in ["seven, n", "same", "negative DESC NULLS LAST"] {
        let sql = format!("SELECT n, seven, same, negative FROM known ORDER BY {order}");
        assert!(!plan_text(&ctx, &sql).await.contains("SortExec"), "{order}");
        assert_eq!(rows(&ctx, &sql).await[..2], ["0,7,0,0", "1,7,1,-1"]);
    }
}

#[tokio::test]
async fn a_merge_join_on_a_cached_constant_needs_no_memory_for_a_sort() {
    let ctx = scrambled().await;
    let padded = "SELECT 1 AS k, repeat('x', 500) || value AS text FROM range(3000)";
    rows(&ctx, &format!("CACHE TABLE padded AS {padded}")).await;
    rows(&ctx, "CACHE TABLE keys AS SELECT value AS k FROM range(3)").await;
    ctx.set("datafusion.execution.batch_size", "100").await.unwrap();
    ctx.set("datafusion.optimizer.prefer_hash_join", "false").await.unwrap();
    ctx.set("datafusion.runtime.memory_limit", "100K").await.unwrap();
    let joined = "SELECT left(text, k) FROM keys JOIN padded USING (k)";
    assert!(rows(&ctx, joined).await == ["x"; 3000]);
}

#[tokio::test]
async fn constants_and_equalities_spare_a_sort_however_the_chunks_are_dealt() {
    let ctx = scrambled().await;
    rows(&ctx, "CACHE TABLE tagged AS SELECT 'a' AS tag, x, id FROM t").await;
    rows(&ctx, "CACHE TABLE sorted AS SELECT x % 10 AS digit, x, id FROM t ORDER BY 1, 2").await;
    for sql in [
        "SELECT id FROM tagged ORDER BY tag",
        "SELECT id FROM t WHERE x = 5 ORDER BY x",
        "SELECT x FROM sorted WHERE digit = 3 ORDER BY x",
        "SELECT x FROM sorted WHERE digit = x ORDER BY x",
    ] {
        let plan = plan_text(&ctx, sql).await;
        assert!(!plan.contains("SortExec"), "{sql}: {plan}");
    }
    let page = "SELECT x FROM sorted WHERE digit = 3 ORDER BY x LIMIT 2 OFFSET 1";
    assert_eq!(rows(&ctx, page).await, ["13", "23"]);
    let grouped = "SELECT tag, x % 2, count(*) FROM tagged GROUP BY 1, 2 ORDER BY 1, 2";
    assert_eq!(rows(&ctx, grouped).await, ["a,0,50000", "a,1,50000"]);
}

#[tokio::test]
async fn repeated_long_strings_are_stored_once_and_give_the_same_answers_at_any_level() {
    let ctx = context_with(&[]).await;
    let text = "CASE WHEN value % 7 > 0 THEN repeat(md5((value * 31 % 300)::text), 6) END";
    rows(&ctx, &format!("CREATE TABLE t AS SELECT value id, {text} s FROM range(100000)")).await;
    let answers = async || {
        let groups = "SELECT s, count(*), max(id) FROM t GROUP BY s ORDER BY s";
        let some = "SELECT upper(s) FROM t WHERE id % 9000 = 0 OR s LIKE '%abc%' ORDER BY id";
        [rows(&ctx, groups).await, rows(&ctx, some).await]
    };
    let expected = answers().await;
    for level in ["MEMORY_ONLY", "DISK_ONLY", "MEMORY_ONLY_SER", "MEMORY_AND_DISK"] {
        rows(&ctx, &format!("CACHE TABLE t OPTIONS (storageLevel {level})")).await;
        assert!(answers().await == expected, "{level}");
        // The strings take 58 KB, and ten chunks or more have them all.
        let entry = ctx.cache_manager().entries().remove(0);
        assert!(entry.memory_bytes + entry.disk_bytes < 600_000, "{entry:?}");
    }
}
