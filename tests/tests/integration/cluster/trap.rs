//! Ballista slices only DataFusion's own leaves, so a task would read all of any other.

use std::sync::Arc;

use ballista_scheduler::state::task_builder::restrict_plan_to_partitions;
use datafusion::physical_plan::collect;

use super::{ROWS, Tables, three};
use crate::support::{context, rows};

#[tokio::test]
async fn ballista_would_give_one_task_every_row_of_a_cached_table() {
    let ctx = context().await;
    rows(&ctx, "CACHE TABLE t AS SELECT * FROM range(100000) ORDER BY 1").await;
    let plan = ctx.sql("SELECT * FROM t").await.unwrap().create_physical_plan().await.unwrap();
    assert_eq!(plan.name(), "CacheScanExec");

    let for_no_partition = restrict_plan_to_partitions(Arc::clone(&plan), &[]).unwrap();
    let batches = collect(for_no_partition, ctx.task_ctx()).await.unwrap();
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 100_000);
}

#[tokio::test]
async fn each_cached_row_is_read_once() {
    let tables = Tables::new(three()).await;
    tables.run("CACHE TABLE t").await;
    assert_eq!(tables.run("SELECT count(*) FROM t WHERE id % 1 = 0").await, [ROWS.to_string()]);
    for sql in [
        "SELECT id FROM t",
        "SELECT count(*) FROM t",
        "SELECT id FROM t UNION ALL SELECT k FROM d UNION ALL SELECT scattered FROM t",
        "SELECT id, name FROM t JOIN d USING (k)",
        "SELECT scattered, count(*) FROM t GROUP BY s, scattered",
    ] {
        tables.check(sql).await;
    }
}
