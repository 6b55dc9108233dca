//! Cached rows follow their sources: writes and drops here, and the rest in its modules.

mod appends;
mod files;
mod versions;
#[cfg(target_os = "linux")]
mod watched;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use charcloth::prelude::*;
use datafusion::catalog::{Session, TableProvider};
use datafusion::dataframe::DataFrameWriteOptions;
use datafusion::datasource::TableType;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::ExecutionPlan;
use futures::StreamExt;
use tokio::sync::Notify;

use crate::dataframe::fixtures::{
    assert_uncached_rows, entries, frame, hits, lose_blocks, names, row_counts, run, sorted, staff,
};
use crate::support::{rows, rows_of};

const TOTAL: &str = "CREATE VIEW total AS SELECT sum(id) FROM people";

#[tokio::test]
async fn each_kind_of_write_resets_the_table_and_its_dependents_only() {
    for write in [
        "INSERT INTO people VALUES (5, 'ed', 20)",
        "INSERT INTO people SELECT * FROM people WHERE id > 2",
        "DELETE FROM people WHERE id = 2",
        "DELETE FROM people",
        "UPDATE people SET id = id * 10 WHERE team = 10",
        "EXPLAIN ANALYZE INSERT INTO people VALUES (5, 'ed', 20)",
    ] {
        let ctx = staff().await;
        run(&ctx, &[TOTAL, "CACHE TABLE people", "CACHE TABLE total", "CACHE TABLE teams", write])
            .await;
        assert_eq!(row_counts(&ctx), [0, 0, 2], "{write}");
        assert_uncached_rows(
            &ctx,
            &[TOTAL, write],
            &["SELECT * FROM total", "SELECT * FROM people"],
        )
        .await;
        assert_eq!(row_counts(&ctx)[1], 1, "{write}");
    }
}

#[tokio::test]
async fn a_cached_filter_does_not_hide_a_deletes_condition() {
    let ctx = staff().await;
    let setup = [
        "CACHE TABLE bob AS SELECT * FROM people WHERE id = 2",
        "UPDATE people SET name = 'rob' WHERE id = 2",
    ];
    run(&ctx, &setup).await;
    assert_eq!(sorted(&ctx, "SELECT name FROM people").await, ["ann", "cy", "di", "rob"]);
    run(&ctx, &["DELETE FROM people WHERE id = 2"]).await;
    assert_eq!(sorted(&ctx, "SELECT id FROM people").await, ["1", "3", "4"]);
}

#[tokio::test]
async fn writes_that_bypass_the_contexts_sql_reset_too() {
    let ctx = staff().await;
    let session: &SessionContext = &ctx;
    run(&ctx, &["CACHE TABLE teams"]).await;
    let count = async || rows(&ctx, "SELECT count(*) FROM teams").await;

    let copy = ctx.table("teams").await.unwrap();
    copy.write_table("teams", DataFrameWriteOptions::new()).await.unwrap();
    assert_eq!(count().await, ["4"]);
    rows_of(session.sql("DELETE FROM teams WHERE id = 10").await.unwrap()).await;
    assert_eq!(count().await, ["2"]);
}

#[tokio::test]
async fn a_write_resets_when_it_runs_and_not_only_when_it_is_planned() {
    let ctx = staff().await;
    run(&ctx, &["CACHE TABLE teams", "EXPLAIN INSERT INTO teams VALUES (30, 'green')"]).await;
    assert_eq!(row_counts(&ctx), [2]);

    let insert = frame(&ctx, "INSERT INTO teams VALUES (30, 'green')").await;
    let mut stream = insert.execute_stream().await.unwrap();
    assert_eq!(rows(&ctx, "SELECT count(*) FROM teams").await, ["2"]);
    stream.next().await.unwrap().unwrap();
    assert_eq!(rows(&ctx, "SELECT count(*) FROM teams").await, ["3"]);
}

#[tokio::test]
async fn a_query_finishes_on_the_rows_it_was_planned_with() {
    let ctx = staff().await;
    run(&ctx, &["CACHE TABLE teams"]).await;
    let plan = ctx.table("teams").await.unwrap().create_physical_plan().await.unwrap();
    run(&ctx, &["DELETE FROM teams", "CLEAR CACHE"]).await;
    let batches = datafusion::physical_plan::collect(plan, ctx.task_ctx()).await.unwrap();
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
}

#[tokio::test]
async fn dropping_or_replacing_a_table_removes_its_dependents() {
    let replace = "CREATE OR REPLACE TABLE people AS SELECT id * 2 AS id FROM people";
    let recreate = ["DROP TABLE people", "CREATE TABLE people AS SELECT 9 AS id"];
    for change in [&[replace][..], &recreate] {
        let ctx = staff().await;
        run(&ctx, &[TOTAL, "CACHE TABLE people", "CACHE TABLE total", "CACHE TABLE teams"]).await;
        run(&ctx, change).await;
        assert_eq!(names(&ctx), ["teams"]);
        let setup = [&[TOTAL], change].concat();
        assert_uncached_rows(&ctx, &setup, &["SELECT * FROM total", "SELECT * FROM people"]).await;
    }
}

#[tokio::test]
async fn drops_that_bypass_the_contexts_sql_are_noticed() {
    let ctx = staff().await;
    let session: &SessionContext = &ctx;
    run(&ctx, &["CACHE TABLE people", "CACHE TABLE teams"]).await;

    let teams = session.deregister_table("teams").unwrap().unwrap();
    session.sql("DROP TABLE people").await.unwrap();
    session.register_table("people", teams).unwrap();
    assert_eq!(sorted(&ctx, "SELECT name FROM people").await, ["blue", "red"]);
    assert_eq!(entries(&ctx), []);
}

#[tokio::test]
async fn lost_blocks_are_computed_again_with_no_row_doubled_or_missing() {
    let ctx = staff().await;
    let view = "CREATE VIEW pairs AS SELECT a.id, b.name FROM people a JOIN people b USING (team)";
    run(&ctx, &[view, "CACHE TABLE people", "CACHE TABLE pairs"]).await;
    lose_blocks(&ctx).await;
    assert_uncached_rows(&ctx, &[view], &["SELECT * FROM pairs", "SELECT * FROM people"]).await;
    assert_eq!(row_counts(&ctx), [4, 6]);
    assert!(entries(&ctx).iter().all(|entry| entry.cached_partitions == entry.partitions));
}

#[tokio::test]
async fn a_change_of_time_zone_refills_a_cached_query() {
    let ctx = staff().await;
    let setup = ["CACHE TABLE people", "CACHE TABLE ids AS SELECT id FROM people"];
    run(&ctx, &setup).await;
    run(&ctx, &["SET datafusion.execution.time_zone = '+05:00'", "SELECT * FROM ids"]).await;
    assert_eq!(hits(&ctx), [2, 1], "the second fill reads the table");
}

/// A user's own table, whose first scan takes its rows and then waits to be released.
#[derive(Debug)]
struct Gated {
    table: Arc<dyn TableProvider>,
    is_open: AtomicBool,
    reached: Notify,
    release: Notify,
}

#[async_trait]
impl TableProvider for Gated {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = self.table.scan(session, projection, filters, limit).await;
        if !self.is_open.swap(true, Ordering::SeqCst) {
            self.reached.notify_one();
            self.release.notified().await;
        }
        plan
    }

    async fn insert_into(
        &self,
        session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.table.insert_into(session, input, operation).await
    }
}

/// Registers the rows of `teams` as `gated`.
async fn gate(ctx: &Context) -> Arc<Gated> {
    let gated = Arc::new(Gated {
        table: ctx.table_provider("teams").await.unwrap(),
        is_open: AtomicBool::new(false),
        reached: Notify::new(),
        release: Notify::new(),
    });
    ctx.register_table("gated", Arc::clone(&gated) as _).unwrap();
    gated
}

#[tokio::test]
async fn a_write_during_a_fill_is_not_lost() {
    let ctx = staff().await;
    let gated = gate(&ctx).await;
    let write = async {
        gated.reached.notified().await;
        run(&ctx, &["INSERT INTO gated VALUES (30, 'green')"]).await;
        gated.release.notify_one();
    };
    tokio::join!(run(&ctx, &["CACHE TABLE gated"]), write);
    assert_eq!(rows(&ctx, "SELECT count(*) FROM gated").await, ["3"]);
    assert_eq!(row_counts(&ctx), [3]);
}

#[tokio::test]
async fn a_cancelled_cache_table_leaves_nothing_and_can_be_run_again() {
    let ctx = staff().await;
    let gated = gate(&ctx).await;
    let statement = "CACHE TABLE v AS SELECT id FROM gated";
    tokio::select! {
        _ = ctx.sql(statement) => panic!("the gate is shut"),
        () = gated.reached.notified() => {}
    }
    assert_eq!(entries(&ctx), []);
    assert!(!ctx.table_exist("v").unwrap());

    run(&ctx, &[statement]).await;
    assert_eq!(row_counts(&ctx), [2]);
}

#[tokio::test]
async fn refresh_reaches_a_source_that_cannot_be_watched() {
    let ctx = staff().await;
    gate(&ctx).await.release.notify_one();
    let setup = [
        "CACHE TABLE size AS SELECT count(*) FROM gated",
        "INSERT INTO teams VALUES (30, 'green')",
    ];
    run(&ctx, &setup).await;
    assert_eq!(rows(&ctx, "SELECT * FROM size").await, ["2"]);
    run(&ctx, &["REFRESH gated"]).await;
    assert_eq!(rows(&ctx, "SELECT * FROM size").await, ["3"]);
}
