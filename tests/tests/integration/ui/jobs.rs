//! What the page says of actions, queries and fills.

use futures::StreamExt;
use serde_json::json;

use super::{api, assert_has, context, last_job, page, pick, pick_each, run};
use crate::cluster::eventually;
use crate::support::{error, rows, rows_of};

#[tokio::test]
async fn an_action_has_stages_tasks_and_a_picture_with_its_cache_marked() {
    let ctx = context().await;
    let pairs = ctx.range(0..100, 3).map(|n| (n % 5, *n)).cache().named("pairs");
    let sums = pairs.reduce_by_key(|a, b| a + b);
    // The shuffled RDD is the parent of the one that sums it up.
    let shuffle = sums.id() - 1;
    let stages = || pick_each(&last_job(&ctx)["stages"], &["shuffle", "state", "tasks_succeeded"]);
    sums.count().await.unwrap();
    assert_eq!(stages(), json!([[shuffle, "succeeded", 3], [null, "succeeded", 3]]));
    let (_, line) = (sums.collect().await.unwrap(), line!());
    assert_eq!(stages(), json!([[shuffle, "skipped", 0], [null, "succeeded", 3]]));

    let job = last_job(&ctx);
    assert_eq!(
        pick(&job, &["kind", "title", "location", "stages_run", "stages_skipped", "caches"]),
        json!(["action", "collect", format!("{}:{line}", file!()), 1, 1, ["pairs"]])
    );
    let tasks = pick_each(&job["stages"][1]["ended_tasks"], &["partition", "node"]);
    assert_eq!(tasks, json!([[0, "driver"], [1, "driver"], [2, "driver"]]));
    let html = page(&ctx, "/jobs/1");
    assert_has(&html, &["reduce_by_key", "RDD 1 · pairs", "skipped", "class=\"edge shuffle\""]);
    assert_eq!(html.matches("class=\"step cached\"").count(), 1);
    assert_has(&page(&ctx, "/jobs"), &["/jobs/1", "1 skipped", "6 of 6"]);
}

#[tokio::test]
async fn a_query_and_the_fill_that_it_causes_are_jobs() {
    let ctx = context().await;
    run(&ctx, "CREATE TABLE t AS VALUES (1), (2); CACHE LAZY TABLE t; EXPLAIN SELECT * FROM t")
        .await;
    let sql = "SELECT sum(column1) FROM t";
    assert_eq!(rows(&ctx, sql).await, ["3"]);
    let jobs = pick_each(&api(&ctx, "/jobs")["jobs"], &["kind", "title", "state", "caches"]);
    let expected = json!([
        ["fill", "t", "succeeded", ["t"]],
        ["query", sql, "succeeded", ["t"]],
        ["query", "DataFrame", "succeeded", []],
    ]);
    assert_eq!(jobs, expected);

    let steps = |job| pick_each(&api(&ctx, job)["lineage"], &["operation", "name", "cached"]);
    assert_eq!(steps("/jobs/2")[0], json!(["Cache", "t", "MEMORY_AND_DISK"]));
    assert_eq!(steps("/jobs/2")[1], json!(["Scan", "t", null]));
    assert_eq!(
        steps("/jobs/1"),
        json!([["Aggregate", null, null], ["Scan", "t", "MEMORY_AND_DISK"]])
    );
}

#[tokio::test]
async fn an_eager_fill_has_its_tables_name_and_marks_the_caches_that_it_reads() {
    let ctx = context().await;
    run(
        &ctx,
        "CREATE TABLE t AS VALUES (1); CACHE TABLE t; CACHE TABLE u AS SELECT max(column1) FROM t",
    )
    .await;
    assert_eq!(
        pick(&last_job(&ctx), &["kind", "title", "caches"]),
        json!(["fill", "u", ["t", "u"]])
    );
}

#[tokio::test]
async fn a_query_runs_until_its_last_row_is_read_or_it_is_dropped() {
    let ctx = context().await;
    let frame = ctx.sql("SELECT value + 1 FROM range(100000)").await.unwrap();
    let mut batches = frame.clone().execute_stream().await.unwrap();
    batches.next().await.unwrap().unwrap();
    assert_eq!(last_job(&ctx)["state"], "running");
    drop(batches);
    // Its workers hold it until they have heard.
    eventually(async || last_job(&ctx)["state"] != "running").await;
    assert_eq!(last_job(&ctx)["state"], "cancelled");
    assert_eq!(rows_of(frame).await.len(), 100_000);
    let counts = json!({ "running": 0, "succeeded": 1, "failed": 0, "cancelled": 1 });
    assert_eq!(api(&ctx, "/jobs")["counts"], counts);
}

#[tokio::test]
async fn a_job_that_failed_has_its_error() {
    let ctx = context().await;
    let message = error(&ctx, "SELECT 1 / value FROM range(3)").await;
    assert_eq!(pick(&last_job(&ctx), &["state", "error"]), json!(["failed", message]));

    let failed = ctx.range(0..1, 1).try_for_each(|_| Err("no good")).await.unwrap_err();
    let job = last_job(&ctx);
    assert_eq!(pick(&job, &["state", "error"]), json!(["failed", failed.to_string()]));
    assert_eq!(job["stages"][0]["ended_tasks"][0]["state"], "failed");
}

#[tokio::test]
async fn a_long_lineage_is_drawn_from_its_result_back() {
    let ctx = context().await;
    let first = ctx.range(0..1, 1);
    let last = (0..300).fold(first.clone(), |rdd, _| rdd.union(&first));
    assert_eq!(last.count().await.unwrap(), 301);
    let html = page(&ctx, "/jobs/0");
    assert_has(&html, &["RDD 300", "Only the 100 steps"]);
    assert_eq!(html.matches("class=\"step\"").count(), 100);
}
