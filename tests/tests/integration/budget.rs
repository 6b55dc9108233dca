//! One memory budget for the cache and queries together.

mod overflow;
mod scans;

use charcloth::Context;
use charcloth::dataset::CacheInfo;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};

use crate::support::{context_with, error, rows};

const MIB: usize = 1 << 20;

/// A budget of 20 MiB, nearly filled by six tables of 3 MiB.
async fn full_cache() -> Context {
    let ctx = context_with(&[
        ("charcloth.memory", "20m"),
        ("spark.sql.inMemoryColumnarStorage.compressed", "false"),
        ("datafusion.execution.target_partitions", "1"),
        ("datafusion.execution.sort_spill_reservation_bytes", "1000000"),
    ])
    .await;
    for table in 0..6 {
        cache_three_mib(&ctx, table).await;
    }
    assert_eq!(tables_in_memory(&ctx), 6);
    ctx
}

async fn cache_three_mib(ctx: &Context, table: usize) {
    let query = format!("SELECT value + {table} AS n FROM range({})", 3 * MIB / 8);
    rows(ctx, &format!("CACHE TABLE t{table} AS {query}")).await;
}

fn tables_in_memory(ctx: &Context) -> usize {
    let in_memory = |entry: &CacheInfo| entry.memory_bytes > 0;
    ctx.cache_manager().entries().into_iter().filter(in_memory).count()
}

fn operator(ctx: &Context, can_spill: bool) -> MemoryReservation {
    let consumer = MemoryConsumer::new("operator").with_can_spill(can_spill);
    consumer.register(&ctx.runtime_env().memory_pool)
}

fn join_building(rows: usize) -> String {
    format!(
        "SELECT count(*) FROM range({rows}) a JOIN range({rows}) b ON a.value * 99 = b.value * 99"
    )
}

#[tokio::test]
async fn a_join_evicts_the_cache_rather_than_fail() {
    let ctx = full_cache().await;
    assert_eq!(rows(&ctx, &join_building(300_000)).await, ["300000"]);
    assert!(tables_in_memory(&ctx) < 3, "{}", tables_in_memory(&ctx));
    assert_eq!(ctx.runtime_env().memory_pool.reserved(), 0);
    assert_eq!(rows(&ctx, "SELECT n FROM t0 WHERE n = 7").await, ["7"]);
}

#[tokio::test]
async fn a_join_beyond_the_budget_says_how_to_raise_it() {
    let ctx = full_cache().await;
    let message = error(&ctx, &join_building(3_000_000)).await;
    for part in ["20.0 MB memory budget", "--memory", "charcloth.memory"] {
        assert!(message.contains(part), "{message}");
    }
}

#[tokio::test]
async fn a_sort_beyond_the_budget_spills_rather_than_fail() {
    let ctx = full_cache().await;
    let sql = "EXPLAIN ANALYZE SELECT value FROM range(2000000) ORDER BY value % 1000";
    let plan = rows(&ctx, sql).await.concat();
    assert!(plan.contains("spill_count=") && !plan.contains("spill_count=0"), "{plan}");
    assert_eq!(ctx.runtime_env().memory_pool.reserved(), 0);
    assert_eq!(rows(&ctx, "SELECT n FROM t0 WHERE n = 7").await, ["7"]);
}

#[tokio::test]
async fn an_operator_that_can_spill_leaves_the_protected_share() {
    let ctx = full_cache().await;
    let sort = operator(&ctx, true);
    sort.try_grow(11 * MIB).unwrap_err();
    assert_eq!(tables_in_memory(&ctx), 6);
    sort.try_grow(10 * MIB).unwrap();
    assert_eq!(tables_in_memory(&ctx), 3);
}

#[tokio::test]
async fn a_join_and_the_cache_leave_room_for_a_sort() {
    let ctx = full_cache().await;
    let (join, sort) = (operator(&ctx, false), operator(&ctx, true));
    join.try_grow(13 * MIB).unwrap();
    sort.try_grow(3 * MIB).unwrap();
    assert_eq!(tables_in_memory(&ctx), 1);
}

#[tokio::test]
async fn caching_takes_no_memory_from_a_query() {
    let ctx = full_cache().await;
    let join = operator(&ctx, false);
    join.try_grow(18 * MIB).unwrap();
    cache_three_mib(&ctx, 6).await;
    assert_eq!(tables_in_memory(&ctx), 0);

    join.grow(18 * MIB);
    assert_eq!(ctx.runtime_env().memory_pool.reserved(), 36 * MIB);
    drop(join);
    cache_three_mib(&ctx, 7).await;
    assert_eq!(tables_in_memory(&ctx), 1);
}

#[tokio::test]
async fn a_partition_whose_rows_can_never_fit_evicts_nothing() {
    let ctx = full_cache().await;
    rows(&ctx, &format!("CREATE TABLE large AS SELECT * FROM range({})", 22 * MIB / 8)).await;
    rows(&ctx, "CACHE TABLE large OPTIONS (storageLevel MEMORY_ONLY)").await;
    assert_eq!(tables_in_memory(&ctx), 6);
    assert_eq!(rows(&ctx, "SELECT value FROM large WHERE value = 7").await, ["7"]);
}

#[tokio::test]
async fn off_heap_has_a_budget_of_its_own_by_default() {
    let ctx = full_cache().await;
    ctx.set("spark.sql.defaultCacheStorageLevel", "OFF_HEAP").await.unwrap();
    cache_three_mib(&ctx, 6).await;
    assert_eq!(tables_in_memory(&ctx), 7);
}
