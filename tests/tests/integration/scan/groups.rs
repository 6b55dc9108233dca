//! Groupings in slots, in runs and beneath joins.

use std::cell::Cell;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{cast, sort, take};
use arrow::datatypes::DataType::*;
use charcloth::Context;
use charcloth_tests::arrays::{array, flat_types};
use charcloth_tests::{for_seeds, pick};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::{collect, execute_stream};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use proptest::prelude::RngExt;

use super::{BATCH_SIZE, block_on, cached_and_plain, metric, numbered, plan, plan_text, register};
use crate::support::{context_with, rows, rows_of};

const PARTITIONS: &str = "datafusion.execution.target_partitions";
const ENGINE_BATCH_SIZE: &str = "datafusion.execution.batch_size";
const SLOTS: &str = "SlotAggregateExec";
const RUNS: &str = "RunAggregateExec";

/// Gives the plan.
async fn assert_agree(ctx: &Context, plain: &SessionContext, sql: &str) -> String {
    let mut expected = rows_of(plain.sql(sql).await.unwrap()).await;
    let (mut found, text) = (rows(ctx, sql).await, plan_text(ctx, sql).await);
    expected.sort();
    found.sort();
    assert!(found == expected, "{sql} differs, by {text}");
    text
}

fn keyed(keys: impl IntoIterator<Item = Option<i64>>) -> RecordBatch {
    numbered(vec![("k", Arc::new(Int64Array::from_iter(keys)))])
}

#[test]
fn groupings_by_any_integer_key_agree_with_datafusion() {
    let (in_slots, in_runs) = (Cell::new(0), Cell::new(0));
    for_seeds(40, |rng| {
        let len = pick(rng, &[0, 1, 300, 1500, 1500]);
        let mut types = flat_types();
        types.retain(|key| key.is_primitive() && !key.is_floating() || *key == Boolean);
        let key_type = pick(rng, &types);
        let mut keys = array(rng, &key_type, len);
        if rng.random_bool(0.5) {
            let valid = arrow::compute::is_not_null(&keys).unwrap();
            keys = sort(&arrow::compute::filter(&keys, &valid).unwrap(), None).unwrap();
        }
        let (len, value_type) = (keys.len(), pick(rng, &[Int16, Int64, Decimal128(15, 2)]));
        let batch = numbered(vec![("k", keys), ("v", array(rng, &value_type, len))]);
        let settings = [
            (BATCH_SIZE, pick(rng, &["70", "10000"])),
            (ENGINE_BATCH_SIZE, pick(rng, &["50", "8192"])),
            (PARTITIONS, pick(rng, &["1", "2", "5"])),
        ];
        block_on(async {
            let (ctx, plain) = cached_and_plain(&batch, &settings).await;
            for _ in 0..5 {
                let functions = [
                    "count(*)",
                    "count(v), sum(v), min(v)",
                    "max(v) FILTER (WHERE id % 3 = 0), avg(id)",
                    "bool_and(v > 0), bit_xor(id)",
                    "max(CAST(v AS VARCHAR))",
                    "count(DISTINCT v), count(*)",
                ];
                let key = pick(rng, &["k", "k", "k", "id", "id / 3 * 999", "id * id * id"]);
                let filter = pick(rng, &["true", "true", "id % 5 = 0", "v > 0", "id + 1 = 0"]);
                let functions = pick(rng, &functions);
                let sql = format!("SELECT {key}, {functions} FROM t WHERE {filter} GROUP BY 1");
                let text = assert_agree(&ctx, &plain, &sql).await;
                in_slots.set(in_slots.get() + usize::from(text.contains(SLOTS)));
                in_runs.set(in_runs.get() + usize::from(text.contains(RUNS)));
            }
        });
    });
    let is_replay = std::env::var_os("CHARCLOTH_TEST_SEED").is_some();
    assert!(is_replay || in_slots.get().min(in_runs.get()) > 10, "{in_slots:?}, {in_runs:?}");
}

#[tokio::test]
async fn keys_at_the_ends_of_their_type_or_far_from_the_first_have_their_own_groups() {
    let late = |far: i64| (0..3000).map(move |n| Some(if n % 1400 == 1399 { far } else { n % 50 }));
    let tables = [
        keyed((0..3000).map(|n| (n % 9 > 0).then_some(i64::MAX - n % 40))),
        keyed((0..3000).map(|n| (n % 9 > 0).then_some(i64::MIN + n % 40))),
        keyed((0..3000).map(|n| (n % 9 > 0).then_some(-n / 2))),
        keyed((0..3000).map(|_| None)),
        keyed(late(64)),
        keyed(late(1 << 20)),
        keyed(late(i64::MIN)),
    ];
    for (batch, partitions) in tables.iter().flat_map(|batch| [(batch, "1"), (batch, "3")]) {
        let settings = [(BATCH_SIZE, "100"), (ENGINE_BATCH_SIZE, "100"), (PARTITIONS, partitions)];
        let (ctx, plain) = cached_and_plain(batch, &settings).await;
        // A join gives small batches, and keeps the partial step out of the scan.
        let sql = "SELECT a.k, count(*), sum(b.id) FROM t a JOIN t b ON a.id = b.id GROUP BY 1";
        assert!(assert_agree(&ctx, &plain, sql).await.contains(SLOTS));
    }
}

#[tokio::test]
async fn a_run_that_spans_partitions_is_one_group() {
    // One run ends in the first partition, and one takes up all of the third.
    let key = |n: i64| if (60_000..110_000).contains(&n) { 20_000 } else { n / 3 };
    let batch = keyed((0..140_000).map(|n| Some(key(n))));
    let (ctx, plain) = cached_and_plain(&batch, &[(PARTITIONS, "4")]).await;
    for filter in ["true", "id BETWEEN 65000 AND 99000", "id % 20000 = 0", "id + 1 = 0"] {
        let groups = format!("SELECT k, count(*) n, sum(id) s FROM t WHERE {filter} GROUP BY k");
        let sql = format!("SELECT count(*), max(n), sum(n * k), sum(s * n) FROM ({groups})");
        let text = assert_agree(&ctx, &plain, &sql).await;
        assert!(text.contains(RUNS) && text.contains("partitions=4"), "{text}");
        assert!(!text.contains("RepartitionExec"), "{text}");
    }

    let plan = plan(&ctx, "SELECT k, count(*) FROM t GROUP BY k").await;
    let mut abandoned = execute_stream(Arc::clone(&plan), ctx.task_ctx()).unwrap();
    abandoned.try_next().await.unwrap();
    drop(abandoned);
    for _ in 0..2 {
        let batches = collect(Arc::clone(&plan), ctx.task_ctx()).await.unwrap();
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 30_002);
    }
}

#[tokio::test]
async fn rows_that_are_in_order_only_in_parts_are_not_taken_for_runs() {
    let tables = [
        keyed((0..2000).map(|n| Some(n % 1000))),
        keyed((0..2000).map(|n| Some(n % 100 + n / 100 * 98))),
        keyed((0..2000).map(|n| Some(if n == 1234 { 1232 } else { n }))),
        keyed((0..2000).map(|n| (n % 700 > 0).then_some(n))),
    ];
    for batch in tables {
        let (ctx, plain) = cached_and_plain(&batch, &[(BATCH_SIZE, "100")]).await;
        let text = assert_agree(&ctx, &plain, "SELECT k, count(*) FROM t GROUP BY k").await;
        assert!(!text.contains(RUNS), "{text}");
    }
}

#[tokio::test]
async fn a_table_that_is_cached_sorted_is_grouped_in_runs_unless_that_would_cost_a_sort() {
    let ctx = context_with(&[]).await;
    rows(&ctx, "CREATE TABLE t AS SELECT value * 7919 % 3000 * 99 AS k FROM range(3000)").await;
    rows(&ctx, "CACHE TABLE t OPTIONS ('sortBy' 'k')").await;
    let sql = "SELECT k, count(*) FROM t GROUP BY k";
    assert!(plan_text(&ctx, sql).await.contains(RUNS));
    assert_eq!(rows(&ctx, sql).await.len(), 3000);
    let text = plan_text(&ctx, &format!("{sql} ORDER BY k")).await;
    assert!(!text.contains("SortExec"), "{text}");
}

#[tokio::test]
async fn each_round_of_a_recursive_query_groups_afresh() {
    let (ctx, plain) = cached_and_plain(&keyed((0..600).map(|n| Some(n / 3))), &[]).await;
    for (key, method) in [("k", RUNS), ("id % 200", SLOTS)] {
        let sql = format!(
            "WITH RECURSIVE r(k, n) AS (SELECT 0 k, 0 n UNION ALL SELECT r.k + 1, g.n FROM r \
             JOIN (SELECT {key} k, sum(id) n FROM t GROUP BY 1) g ON r.k = g.k WHERE r.k < 4) \
             SELECT * FROM r"
        );
        assert!(assert_agree(&ctx, &plain, &sql).await.contains(method));
    }
}

#[tokio::test]
async fn groups_that_outgrow_the_budget_are_spilled() {
    for partitions in ["1", "2"] {
        let ctx = context_with(&[("charcloth.memory", "6m"), (PARTITIONS, partitions)]).await;
        let key = "value % 1000 * 7 % 1000 + value % 300000 / 1000 * 1000";
        rows(&ctx, &format!("CACHE TABLE t AS SELECT {key} k FROM range(600000)")).await;
        let groups = "SELECT k + 1, count(*) n, max(k) m FROM t GROUP BY 1";
        let sql = format!("SELECT count(*), min(n), max(n), sum(m) FROM ({groups})");
        assert!(plan_text(&ctx, &sql).await.contains(SLOTS));
        assert_eq!(rows(&ctx, &sql).await, ["300000,2,2,44999850000"]);
        let plan = plan(&ctx, &sql).await;
        collect(Arc::clone(&plan), ctx.task_ctx()).await.unwrap();
        let text = DisplayableExecutionPlan::with_metrics(plan.as_ref()).indent(false).to_string();
        assert!(text.split("spill_count=").skip(1).any(|rest| !rest.starts_with('0')), "{text}");
        assert_eq!(ctx.runtime_env().memory_pool.reserved(), 0);
    }
}

#[tokio::test]
async fn a_grouping_that_is_refused_its_slots_runs_in_what_is_left() {
    let batch = keyed((0..40_000).map(|n| Some(n % 7 * 50_000)));
    let settings = [("spark.sql.defaultCacheStorageLevel", "DISK_ONLY"), (PARTITIONS, "1")];
    let (ctx, plain) = cached_and_plain(&batch, &settings).await;
    let other = MemoryConsumer::new("a large query").register(&ctx.runtime_env().memory_pool);
    other.grow(ctx.block_manager().execution_memory().budget() as usize - (1 << 20));
    let sql = "SELECT k, max(CAST(id AS VARCHAR)) FROM t GROUP BY k";
    assert!(assert_agree(&ctx, &plain, sql).await.contains(SLOTS));
}

#[test]
fn aggregates_beneath_joins_agree_with_datafusion() {
    let (asked, moved) = (Cell::new(0), Cell::new(0));
    for_seeds(24, |rng| {
        let (values, key_type) = (pick(rng, &[12, 1100]), pick(rng, &[Int64, Int64, Int32, Utf8]));
        let fact_rows = pick(rng, &[0, 600, 6 * values, 6 * values, 6 * values]);
        // Each side has keys that the other lacks, and some keys come twice in the small one.
        let mut keys = |len: usize, first: usize| {
            let key = |_| rng.random_bool(0.95).then(|| rng.random_range(first..first + values));
            let keys = UInt64Array::from_iter((0..len).map(key).map(|key| Some(key? as u64)));
            cast(&keys, &key_type).unwrap()
        };
        let (fact_keys, dimension_keys) = (keys(fact_rows, 0), keys(values, values / 6));
        let quarters = Float64Array::from(vec![Some(0.25), None, Some(-7.5)]);
        let places = UInt32Array::from_iter_values((0..fact_rows as u32).map(|n| n % 3));
        let facts = numbered(vec![
            ("k", fact_keys),
            ("v", array(rng, &Int16, fact_rows)),
            ("x", take(&quarters, &places, None).unwrap()),
        ]);
        let dimension = numbered(vec![("k", dimension_keys), ("s", array(rng, &Utf8, values))]);
        let settings = [(BATCH_SIZE, "2000"), (PARTITIONS, pick(rng, &["1", "2"]))];
        block_on(async {
            let (ctx, plain) = cached_and_plain(&facts, &settings).await;
            register(&ctx, "d", &dimension, 1);
            register(&plain, "d", &dimension, 1);
            rows(&ctx, "CACHE TABLE d").await;
            for _ in 0..6 {
                let kind = pick(rng, &["", "LEFT", "RIGHT", "FULL"]);
                let equals = pick(rng, &["=", "=", "<=>"]);
                let key = pick(rng, &["", "d.k,", "t.k,", "d.s,", "d.id % 4, t.k IS NULL,"]);
                let functions = [
                    "count(*)",
                    "count(*), count(v), count(t.k)",
                    "sum(v), min(v), max(t.id), avg(v)",
                    "sum(x), avg(x), count(*)",
                    "sum(t.id * 2 + 1)",
                    "sum(2), min(3)",
                    "sum(coalesce(v, 5))",
                    "count(d.s), sum(v)",
                ];
                let sql = format!(
                    "SELECT {key} {} FROM d {kind} JOIN t ON (d.k {equals} t.k) GROUP BY ALL",
                    pick(rng, &functions)
                );
                let text = assert_agree(&ctx, &plain, &sql).await;
                asked.set(asked.get() + 1);
                moved.set(moved.get() + usize::from(text.contains("partial_aggregate")));
            }
        });
    });
    assert!(moved.get() * 6 > asked.get(), "{moved:?} of {asked:?} ran beneath the join");
}

#[tokio::test]
async fn only_what_cannot_fail_is_computed_before_a_join() {
    let (ctx, _) = cached_and_plain(&keyed((0..5000).map(|n| Some(n % 10))), &[]).await;
    let names = "SELECT CAST(value AS VARCHAR) AS k FROM range(1, 10)";
    rows(&ctx, &format!("CACHE TABLE d AS {names}")).await;
    rows(&ctx, "CACHE TABLE f AS SELECT CAST(k AS VARCHAR) k, k AS v FROM t").await;
    let safe = "SELECT count(*), sum(v) FROM d JOIN f USING (k)";
    assert_eq!(rows(&ctx, safe).await, ["4500,22500"]);
    assert!(metric(&ctx, safe, "input_rows").await <= 20);
    assert_eq!(rows(&ctx, "SELECT sum(9 / v) FROM d JOIN f USING (k)").await, ["11500"]);
}

#[tokio::test]
async fn a_large_span_is_grouped_in_the_scan_if_the_budget_has_room() {
    // Sixteen measures of 70,000 keys take 35 MB of slots.
    let batch = keyed((0..150_000).map(|n| Some(n * 7919 % 70_000)));
    let sums: Vec<_> = (2..18).map(|n| format!("max(id * {n})")).collect();
    let sql = format!("SELECT k, {} FROM t GROUP BY k", sums.join(", "));
    for (memory, has_room) in [("1g", true), ("100m", false)] {
        let settings = [("charcloth.memory", memory), (PARTITIONS, "1")];
        let (ctx, _) = cached_and_plain(&batch, &settings).await;
        let plan = plan(&ctx, &sql).await;
        let groups = collect(Arc::clone(&plan), ctx.task_ctx()).await.unwrap();
        assert_eq!(groups.iter().map(RecordBatch::num_rows).sum::<usize>(), 70_000);
        let states = plan.children()[0].metrics().unwrap().output_rows().unwrap();
        assert_eq!(states == 70_000, has_room, "{states} in {memory}");
    }
}
