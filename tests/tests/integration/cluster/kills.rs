//! An executor is killed with SIGKILL in the middle of a query.

use super::{ROWS, Tables, end, executors, three};
use crate::support::{error, rows_of};

/// Checks `sql`, in which `DIE(x)` is `x`, but kills an executor where that is `at`.
async fn check_with_kill(tables: &Tables, sql: &str, function: &str, at: i64) {
    let (before, rest) = sql.split_once("DIE(").unwrap();
    let (x, after) = rest.split_once(')').unwrap();
    let killing = format!("{before}{function}({x}, {at}, '{}'){after}", tables.marker());
    tables.check_as(&killing, &format!("{before}{x}{after}")).await;
    assert_eq!(executors(&tables.ctx).len(), 2, "{}", tables.plan(&killing).await);
}

#[tokio::test]
async fn during_a_fill() {
    let tables = Tables::new(three()).await;
    let id = format!("die_at(id, {}, '{}')", ROWS - 1, tables.marker());
    tables.run(&format!("CACHE TABLE c AS SELECT {id} AS id, s FROM t")).await;
    assert_eq!(executors(&tables.ctx).len(), 2);
    assert!(tables.run("SHOW CACHE").await[0].contains(",6,6,120000,"));
    tables.check_as("SELECT * FROM c", "SELECT id, s FROM t").await;
}

#[tokio::test]
async fn during_a_fill_that_cannot_be_repeated_in_part() {
    let tables = Tables::new(three()).await;
    let id = format!("die_at(max(id), 777, '{}')", tables.marker());
    let dealt = "SELECT id, CAST(random() * 1e15 AS BIGINT) AS lot FROM t";
    tables
        .run(&format!("CACHE TABLE c AS SELECT {id} AS id FROM ({dealt}) GROUP BY lot, id"))
        .await;
    assert_eq!(executors(&tables.ctx).len(), 2);
    tables.check_as("SELECT * FROM c", "SELECT id FROM t").await;
}

#[tokio::test]
async fn while_a_shuffle_is_written() {
    let tables = Tables::new(three()).await;
    let sql = "SELECT s, scattered, sum(DIE(id)) FROM t GROUP BY 1, 2";
    check_with_kill(&tables, sql, "die_at", ROWS - 1).await;
}

#[tokio::test]
async fn between_two_shuffles() {
    let tables = Tables::new(three()).await;
    tables.run("CACHE TABLE t").await;
    let sql = "SELECT DIE(m) / 2, count(*) FROM (SELECT max(id) AS m FROM t GROUP BY s, scattered) GROUP BY 1";
    check_with_kill(&tables, sql, "die_at", 777).await;
}

#[tokio::test]
async fn in_the_last_stage() {
    let tables = Tables::new(three()).await;
    check_with_kill(&tables, "SELECT DIE(id), s FROM t", "die_at", ROWS - 1).await;
}

#[tokio::test]
async fn after_a_shuffle_whose_rows_would_be_dealt_differently_again() {
    let tables = Tables::new(three()).await;
    let dealt = "SELECT id, CAST(random() * 1e15 AS BIGINT) AS lot FROM t";
    let sql = format!(
        "SELECT DIE(m) + 1, count(*) FROM (SELECT max(id) AS m FROM ({dealt}) GROUP BY lot, id) GROUP BY 1"
    );
    check_with_kill(&tables, &sql, "die_at_random", 777).await;
}

#[tokio::test]
async fn in_a_broadcast_join() {
    let tables = Tables::new(three()).await;
    tables.run("CACHE TABLE t").await;
    let sql = "SELECT DIE(a.id + 0 * b.id), b.s FROM t a JOIN t b ON a.id = b.id";
    check_with_kill(&tables, sql, "die_at", 777).await;
}

#[tokio::test]
async fn between_planning_and_reading_rows_that_only_a_whole_fill_gives() {
    let tables = Tables::new(three()).await;
    let grouped = "SELECT s, scattered, count(*) AS n FROM t GROUP BY 1, 2";
    tables.run(&format!("CACHE TABLE g AS {grouped}")).await;
    let frame = tables.ctx.sql("SELECT sum(n * scattered) FROM g").await.unwrap();
    let plan = frame.create_physical_plan().await.unwrap();
    end(&tables.ctx, &executors(&tables.ctx)[0], "KILL").await;

    let batches = datafusion::physical_plan::collect(plan, tables.ctx.task_ctx()).await.unwrap();
    let expected = tables.oracle.sql("SELECT sum(scattered) FROM t").await.unwrap();
    assert_eq!(
        rows_of(tables.oracle.read_batches(batches).unwrap()).await,
        rows_of(expected).await
    );
}

#[tokio::test]
async fn with_no_executor_left_a_query_says_so() {
    let builder =
        super::on_cluster(charcloth::Context::builder(), 1).set("spark.network.timeout", "20s");
    let tables = Tables::new(builder).await;
    end(&tables.ctx, &executors(&tables.ctx)[0], "KILL").await;
    let message = error(&tables.ctx, "SELECT sum(id) FROM t").await;
    assert!(message.ends_with("the cluster has had no executor for 20s"), "{message}");
}
