//! Plans with random values or the time are one snapshot, reached by handle or by name.

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use charcloth::dataset::CacheError;
use charcloth::prelude::*;
use datafusion::physical_plan::collect;

use super::fixtures::{cached, entries, hits, lose_blocks, run, sorted, staff};
use crate::support::{rows, rows_of};

const DRAW: &str = "SELECT id, random() AS draw FROM people";

async fn draws(frame: &DataFrame) -> Vec<String> {
    let mut rows = rows_of(frame.clone()).await;
    rows.sort();
    rows
}

#[tokio::test]
async fn random_values_are_fixed_for_their_own_frame_alone() {
    let ctx = staff().await;
    let (first, second) = (cached(&ctx, DRAW).await, cached(&ctx, DRAW).await);
    let fixed = draws(&first).await;
    assert_eq!(draws(&first).await, fixed);
    assert_ne!(draws(&second).await, fixed);
    assert_ne!(sorted(&ctx, DRAW).await, fixed);

    let moved = first.persist(StorageLevel::DISK_ONLY).unwrap();
    assert_eq!(draws(&moved).await, fixed);
    assert_eq!(entries(&ctx).len(), 2);
}

#[tokio::test]
async fn a_cache_built_on_random_values_reads_the_same_ones() {
    let ctx = staff().await;
    let shuffled = cached(&ctx, "SELECT value FROM range(1000) ORDER BY random()").await;
    let head = shuffled.clone().limit(0, Some(10)).unwrap().cache().await.unwrap();
    assert_eq!(rows_of(head).await, rows_of(shuffled).await[..10]);
}

#[tokio::test]
async fn a_random_sort_key_is_stored_as_it_was_sorted_by() {
    let ctx = staff().await;
    let shuffled = cached(&ctx, "SELECT value FROM range(1000) ORDER BY random()").await;
    let mut scan = shuffled.create_physical_plan().await.unwrap();
    while let Some(&input) = scan.children().first() {
        scan = input.clone();
    }
    let batches = collect(scan, ctx.task_ctx()).await.unwrap();
    let keys = batches[0].column(1).as_primitive::<Float64Type>().values();
    assert!(keys.len() == 1000 && keys.is_sorted());
}

#[tokio::test]
async fn a_named_snapshot_agrees_with_itself_and_with_views_over_it() {
    let ctx = staff().await;
    let setup = [
        &format!("CREATE VIEW draws AS {DRAW} ORDER BY id"),
        "CREATE VIEW doubled AS SELECT id, draw * 2 AS draw FROM draws",
        "CACHE TABLE draws",
        "CACHE TABLE doubled",
    ];
    run(&ctx, &setup).await;
    for join in [
        "draws a JOIN public.draws b ON a.draw = b.draw",
        "draws a JOIN doubled b ON a.draw * 2 = b.draw",
    ] {
        assert_eq!(rows(&ctx, &format!("SELECT count(*) FROM {join}")).await, ["4"]);
    }
}

#[tokio::test]
async fn a_cached_clock_does_not_stop_other_queries() {
    let ctx = staff().await;
    run(&ctx, &["CACHE TABLE frozen AS SELECT now() AS t"]).await;
    let then = rows(&ctx, "SELECT t FROM frozen").await;
    assert_ne!(rows(&ctx, "SELECT now() AS t").await, then);
    assert_eq!(rows(&ctx, "SELECT t < now() FROM frozen").await, ["true"]);
    assert_eq!(rows(&ctx, "SELECT t FROM frozen").await, then);
    assert_eq!(hits(&ctx), [3]);
}

#[tokio::test]
async fn caching_a_random_query_again_takes_a_new_snapshot() {
    let ctx = staff().await;
    let statement = format!("CACHE TABLE draws AS {DRAW}");
    run(&ctx, &[&statement]).await;
    let first = sorted(&ctx, "SELECT * FROM draws").await;
    run(&ctx, &[&statement]).await;
    assert_ne!(sorted(&ctx, "SELECT * FROM draws").await, first);
    assert_eq!(hits(&ctx), [1]);
}

#[tokio::test]
async fn a_lost_snapshot_is_an_error_until_refresh() {
    let ctx = staff().await;
    run(&ctx, &[&format!("CACHE TABLE draws AS {DRAW}")]).await;
    lose_blocks(&ctx).await;
    for _ in 0..2 {
        let error = ctx.table("draws").await.unwrap().collect().await.unwrap_err();
        let cause = CacheError::of(&error);
        assert!(
            matches!(cause, Some(CacheError::SnapshotLost(name)) if name == "draws"),
            "{error}"
        );
    }
    run(&ctx, &["REFRESH TABLE draws"]).await;
    assert_eq!(rows(&ctx, "SELECT * FROM draws").await.len(), 4);
}
