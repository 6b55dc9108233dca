//! The scan of a cached table, against DataFusion on the same batches.

mod aggregates;
mod filters;
mod groups;
mod joins;
mod layout;
mod recovery;
mod small_results;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use charcloth::Context;
use datafusion::datasource::MemTable;
use datafusion::physical_plan::{ExecutionPlan, collect, displayable};
use datafusion::prelude::SessionContext;

use crate::support::{context_with, oracle, rows};

const BATCH_SIZE: &str = "spark.sql.inMemoryColumnarStorage.batchSize";

/// These columns after `id`, which numbers the rows.
fn numbered(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    let id: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..columns[0].1.len() as u32));
    let columns = [("id", id)].into_iter().chain(columns);
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

fn register(session: &SessionContext, name: &str, batch: &RecordBatch, partitions: usize) {
    let edge = |partition| batch.num_rows() * partition / partitions;
    let parts = (0..partitions).map(|p| vec![batch.slice(edge(p), edge(p + 1) - edge(p))]);
    session
        .register_table(name, Arc::new(MemTable::try_new(batch.schema(), parts.collect()).unwrap()))
        .unwrap();
}

/// A context with `batch` cached as `t`, and the oracle with it uncached.
async fn cached_and_plain(
    batch: &RecordBatch,
    settings: &[(&str, &str)],
) -> (Context, SessionContext) {
    let (ctx, plain) = (context_with(settings).await, oracle());
    register(&ctx, "t", batch, 2);
    register(&plain, "t", batch, 2);
    rows(&ctx, "CACHE TABLE t").await;
    (ctx, plain)
}

async fn plan(ctx: &Context, sql: &str) -> Arc<dyn ExecutionPlan> {
    ctx.sql(sql).await.unwrap().create_physical_plan().await.unwrap()
}

pub async fn plan_text(ctx: &Context, sql: &str) -> String {
    displayable(plan(ctx, sql).await.as_ref()).indent(false).to_string()
}

/// Runs a query, and adds up a metric over its plan.
async fn metric(ctx: &Context, sql: &str, name: &str) -> usize {
    let plan = plan(ctx, sql).await;
    collect(Arc::clone(&plan), ctx.task_ctx()).await.unwrap();
    sum_metric(&plan, name)
}

fn sum_metric(plan: &Arc<dyn ExecutionPlan>, name: &str) -> usize {
    let own = plan
        .metrics()
        .and_then(|metrics| metrics.sum_by_name(name))
        .map_or(0, |value| value.as_usize());
    own + plan.children().into_iter().map(|child| sum_metric(child, name)).sum::<usize>()
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(work)
}
