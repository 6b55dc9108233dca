//! Caching DataFrames: levels, lifetimes, and which queries hit.

pub mod fixtures;
mod matching;
mod narrowing;
mod snapshots;

use charcloth::dataset::CacheError;
use charcloth::prelude::*;

use self::fixtures::{Tally, cached, entries, frame, hits, row_counts, run, sorted, staff};
use crate::support::{context_with, oracle, rows, rows_of};

#[tokio::test]
async fn cache_runs_nothing_until_the_first_query_and_nothing_after_it() {
    let ctx = staff().await;
    let tally = Tally::register(&ctx);
    let ids = cached(&ctx, "SELECT tally(id) AS id FROM people").await;
    assert_eq!(tally.rows(), 0);
    assert_eq!(ids.storage_level(), StorageLevel::MEMORY_AND_DISK);

    for _ in 0..3 {
        assert_eq!(rows_of(ids.clone()).await.len(), 4);
    }
    assert_eq!(tally.rows(), 4);
    assert_eq!((hits(&ctx), row_counts(&ctx)), (vec![3], vec![4]));
}

#[tokio::test]
async fn the_default_level_is_a_setting() {
    let ctx = context_with(&[("spark.sql.defaultCacheStorageLevel", "DISK_ONLY")]).await;
    let one = cached(&ctx, "SELECT 1").await;
    assert_eq!(one.storage_level(), StorageLevel::DISK_ONLY);
}

#[tokio::test]
async fn a_second_level_moves_the_rows_without_running_the_plan() {
    let ctx = staff().await;
    let tally = Tally::register(&ctx);
    let ids = cached(&ctx, "SELECT tally(id) AS id FROM people").await;
    let before = rows_of(ids.clone()).await;

    let moved = ids.clone().persist(StorageLevel::DISK_ONLY).unwrap();
    assert_eq!(rows_of(moved).await, before);
    assert_eq!(ids.storage_level(), StorageLevel::DISK_ONLY);
    assert_eq!(tally.rows(), 4);
    let [entry] = entries(&ctx).try_into().unwrap();
    assert!(entry.memory_bytes == 0 && entry.disk_bytes > 0, "{entry:?}");

    let again = ids.cache().await.unwrap();
    assert_eq!(again.storage_level(), StorageLevel::DISK_ONLY);
}

#[tokio::test]
async fn persisting_at_none_caches_nothing() {
    let ctx = staff().await;
    let people = ctx.table("people").await.unwrap();
    let people = people.persist(StorageLevel::NONE).unwrap();
    assert_eq!(rows_of(people).await.len(), 4);
    assert_eq!(entries(&ctx), []);
}

#[tokio::test]
async fn caching_the_result_of_an_insert_does_not_run_it_again() {
    let ctx = staff().await;
    let insert = frame(&ctx, "INSERT INTO teams VALUES (30, 'green')").await;
    rows_of(insert.clone()).await;
    let result = insert.cache().await.unwrap();
    assert_eq!(result.storage_level(), StorageLevel::NONE);
    assert_eq!(rows(&ctx, "SELECT count(*) FROM teams").await, ["3"]);
}

#[tokio::test]
async fn a_derived_frame_has_no_level_but_keeps_the_entry_alive() {
    let ctx = staff().await;
    let people = cached(&ctx, "SELECT * FROM people WHERE id > 1").await;
    let derived = people.filter(col("id").lt(lit(3i64))).unwrap();
    assert_eq!(derived.storage_level(), StorageLevel::NONE);
    assert_eq!(rows_of(derived.clone()).await, ["2,bob,20"]);
    assert_eq!(hits(&ctx), [1]);

    drop(derived);
    assert_eq!(entries(&ctx), []);
}

#[tokio::test]
async fn a_kept_entry_stays_until_an_equivalent_frame_unpersists_it() {
    let ctx = staff().await;
    let query = "SELECT name FROM people WHERE team = 10";
    drop(frame(&ctx, query).await.keep_cached().unwrap());
    assert_eq!(sorted(&ctx, query).await, ["ann", "cy"]);
    assert_eq!(hits(&ctx), [1]);

    let equivalent = frame(&ctx, query).await;
    equivalent.unpersist();
    equivalent.unpersist();
    assert_eq!(entries(&ctx), []);
}

#[tokio::test]
async fn an_unpersisted_frame_runs_uncached_and_its_dependents_stay() {
    let ctx = staff().await;
    let tally = Tally::register(&ctx);
    let ids = cached(&ctx, "SELECT tally(id) AS id FROM people").await;
    let last = ids.clone().filter(col("id").gt(lit(3i64))).unwrap().cache().await.unwrap();
    rows_of(ids.clone()).await;
    assert_eq!(rows_of(last.clone()).await, ["4"]);
    assert_eq!(tally.rows(), 4, "the second fill reads the first cache");

    ids.unpersist();
    assert_eq!(ids.storage_level(), StorageLevel::NONE);
    assert_eq!(rows_of(last.clone()).await, ["4"]);
    assert_eq!(tally.rows(), 4);
    assert_eq!(rows_of(ids).await.len(), 4);
    assert_eq!(tally.rows(), 8);
}

#[tokio::test]
async fn a_loop_of_cached_steps_holds_one_entry_and_runs_each_step_once() {
    let ctx = staff().await;
    let tally = Tally::register(&ctx);
    let step = ctx.state().scalar_functions()["tally"].call(vec![col("id") + lit(1i64)]);
    let mut ids = frame(&ctx, "SELECT id FROM people").await;
    for _ in 0..20 {
        ids = ids.select([step.clone().alias("id")]).unwrap().cache().await.unwrap();
        rows_of(ids.clone()).await;
        assert_eq!(entries(&ctx).len(), 1);
    }
    assert_eq!(tally.rows(), 20 * 4);
    assert_eq!(rows_of(ids.sort_by(vec![col("id")]).unwrap()).await, ["21", "22", "23", "24"]);
}

#[tokio::test]
async fn a_chain_of_unfilled_caches_fills_from_the_bottom() {
    let ctx = staff().await;
    let mut ids = frame(&ctx, "SELECT id FROM people WHERE id = 1").await;
    for _ in 0..20 {
        ids = ids.select([(col("id") + lit(1i64)).alias("id")]).unwrap().cache().await.unwrap();
    }
    assert_eq!(entries(&ctx).len(), 20);
    assert_eq!(rows_of(ids.clone()).await, ["21"]);
    assert_eq!(entries(&ctx).len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_queries_share_one_fill() {
    let ctx = staff().await;
    let tally = Tally::register(&ctx);
    let ids = cached(&ctx, "SELECT tally(value) FROM range(50000)").await;
    let queries = (0..8).map(|_| tokio::spawn(ids.clone().count()));
    for count in futures::future::join_all(queries).await {
        assert_eq!(count.unwrap().unwrap(), 50_000);
    }
    assert_eq!((tally.rows(), hits(&ctx)), (50_000, vec![8]));
}

#[tokio::test]
async fn a_lazy_fill_that_fails_adds_no_error_and_is_tried_again() {
    let ctx = staff().await;
    run(&ctx, &["CACHE LAZY TABLE shares AS SELECT id, 100 / team AS share FROM people"]).await;
    assert_eq!(sorted(&ctx, "SELECT id FROM shares").await, ["1", "2", "3", "4"]);
    assert_eq!(rows(&ctx, "SELECT count(*) FROM shares").await, ["4"]);
    assert_eq!(rows(&ctx, "SELECT share FROM shares WHERE id = 2").await, ["5"]);
    assert_eq!((hits(&ctx), row_counts(&ctx)), (vec![0], vec![0]));

    run(&ctx, &["DELETE FROM people WHERE team = 0"]).await;
    assert_eq!(sorted(&ctx, "SELECT share FROM shares").await, ["10", "10", "5"]);
    assert_eq!((hits(&ctx), row_counts(&ctx)), (vec![1], vec![3]));
}

#[tokio::test]
async fn a_failed_fill_adds_no_error_where_optimising_makes_a_column_nullable() {
    let ctx = staff().await;
    let view = "CACHE LAZY TABLE sizes AS SELECT size, 1 / (id - 10) AS broken
                FROM teams t, LATERAL (SELECT count(*) AS size FROM people WHERE team = t.id) p";
    run(&ctx, &[view]).await;
    assert_eq!(rows(&ctx, "SELECT sum(size) FROM sizes").await, ["3"]);
    assert_eq!(hits(&ctx), [0]);
}

#[tokio::test]
async fn a_failing_cast_behind_a_filter_that_excludes_it_adds_no_error() {
    let ctx = staff().await;
    let setup = [
        "CREATE TABLE raw (kind VARCHAR, text VARCHAR) AS VALUES ('number', '7'), ('word', 'x')",
        "CACHE LAZY TABLE parsed AS SELECT kind, CAST(text AS INT) AS n FROM raw",
    ];
    run(&ctx, &setup).await;
    assert_eq!(rows(&ctx, "SELECT n FROM parsed WHERE kind = 'number'").await, ["7"]);
}

#[tokio::test]
async fn frames_that_outlive_their_context_run_uncached() {
    let ctx = staff().await;
    let tally = Tally::register(&ctx);
    let ids = cached(&ctx, "SELECT tally(id) FROM people").await;
    rows_of(ids.clone()).await;

    drop(ctx);
    assert_eq!(ids.storage_level(), StorageLevel::NONE);
    assert_eq!(rows_of(ids.cache().await.unwrap()).await.len(), 4);
    assert_eq!(tally.rows(), 8);
}

#[tokio::test]
async fn sessions_of_one_cache_share_its_entries() {
    let ctx = staff().await;
    let install = |state| ctx.cache_manager().install(state);
    let other = SessionContext::new_with_state(install(install(oracle().state())));
    other.register_table("folk", ctx.table_provider("people").await.unwrap()).unwrap();
    run(&ctx, &["CACHE TABLE people"]).await;

    assert_eq!(rows_of(other.sql("SELECT max(id) FROM folk").await.unwrap()).await, ["4"]);
    assert_eq!(hits(&ctx), [1]);
}

#[tokio::test]
async fn persisting_in_a_plain_session_is_a_typed_error() {
    let one = oracle().sql("SELECT 1").await.unwrap();
    let error = one.persist(StorageLevel::MEMORY_ONLY).unwrap_err();
    assert!(matches!(CacheError::of(&error), Some(CacheError::NotInstalled)), "{error}");
}
