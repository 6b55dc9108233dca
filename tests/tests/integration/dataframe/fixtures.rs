//! What the tests of the DataFrame cache share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::datatypes::DataType;
use charcloth::Context;
use charcloth::dataset::CacheInfo;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::{DataFrame, SessionContext};

use crate::support::{context, oracle, rows, rows_of};

pub const TABLES: [&str; 2] = [
    "CREATE TABLE people (id BIGINT, name VARCHAR, team BIGINT) AS
     VALUES (1, 'ann', 10), (2, 'bob', 20), (3, 'cy', 10), (4, 'di', 0)",
    "CREATE TABLE teams (id BIGINT, name VARCHAR) AS VALUES (10, 'red'), (20, 'blue')",
];

/// A context with the tables `people` and `teams`.
pub async fn staff() -> Context {
    let ctx = context().await;
    run(&ctx, &TABLES).await;
    ctx
}

/// Checks each query's rows against plain DataFusion's over the tables of [`staff`].
pub async fn assert_uncached_rows(ctx: &Context, setup: &[&str], queries: &[&str]) {
    let plain: SessionContext = oracle();
    for sql in TABLES.iter().chain(setup) {
        rows_of(plain.sql(sql).await.unwrap()).await;
    }
    for sql in queries {
        let mut expected = rows_of(plain.sql(sql).await.unwrap()).await;
        expected.sort();
        assert_eq!(sorted(ctx, sql).await, expected, "{sql}");
    }
}

pub async fn run(ctx: &Context, statements: &[&str]) {
    for sql in statements {
        rows(ctx, sql).await;
    }
}

pub async fn frame(ctx: &Context, sql: &str) -> DataFrame {
    ctx.sql(sql).await.unwrap()
}

pub async fn cached(ctx: &Context, sql: &str) -> DataFrame {
    frame(ctx, sql).await.cache().await.unwrap()
}

pub async fn sorted(ctx: &Context, sql: &str) -> Vec<String> {
    let mut rows = rows(ctx, sql).await;
    rows.sort();
    rows
}

pub fn entries(ctx: &Context) -> Vec<CacheInfo> {
    ctx.cache_manager().entries()
}

pub fn names(ctx: &Context) -> Vec<String> {
    entries(ctx).into_iter().map(|entry| entry.name).collect()
}

pub fn hits(ctx: &Context) -> Vec<u64> {
    entries(ctx).iter().map(|entry| entry.hits).collect()
}

pub fn row_counts(ctx: &Context) -> Vec<u64> {
    entries(ctx).iter().map(|entry| entry.row_count).collect()
}

/// Removes every block behind the cache's back.
pub async fn lose_blocks(ctx: &Context) {
    let blocks = ctx.block_manager();
    for rdd in 0..blocks.new_rdd_id() {
        blocks.remove_rdd(rdd).await;
    }
}

/// Counts the rows given to the SQL function `tally`, which returns its argument.
pub struct Tally(Arc<AtomicUsize>);

impl Tally {
    pub fn register(ctx: &SessionContext) -> Self {
        let count = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&count);
        let body = move |arguments: &[ColumnarValue]| {
            if let ColumnarValue::Array(values) = &arguments[0] {
                counter.fetch_add(values.len(), Ordering::SeqCst);
            }
            Ok(arguments[0].clone())
        };
        let (input, output) = (vec![DataType::Int64], DataType::Int64);
        ctx.register_udf(create_udf("tally", input, output, Volatility::Immutable, Arc::new(body)));
        Self(count)
    }

    pub fn rows(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}
