//! A table of the user's own is followed if it reports its version.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use charcloth::dataset::SourceVersion;
use charcloth::prelude::*;
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::exec_err;
use datafusion::datasource::TableType;
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;

use crate::dataframe::fixtures::{hits, run};
use crate::support::{builder_with, context, rows};

/// One row, whose value is its version too. It cannot report a negative one.
#[derive(Debug, Default)]
struct Gauge {
    value: AtomicI64,
    scans: AtomicI64,
}

#[async_trait]
impl TableProvider for Gauge {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("x", DataType::Int64, false)]))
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
        self.scans.fetch_add(1, SeqCst);
        let column = Arc::new(Int64Array::from(vec![self.value.load(SeqCst)]));
        let batch = RecordBatch::try_new(self.schema(), vec![column])?;
        let table = MemTable::try_new(self.schema(), vec![vec![batch]])?;
        table.scan(session, projection, filters, limit).await
    }
}

#[async_trait]
impl SourceVersion for Gauge {
    async fn version(&self) -> Result<String> {
        match self.value.load(SeqCst) {
            ..0 => exec_err!("the gauge does not answer"),
            value => Ok(value.to_string()),
        }
    }
}

async fn cache_gauge(ctx: &Context) -> Arc<Gauge> {
    let gauge = Arc::new(Gauge::default());
    ctx.register_table("g", gauge.clone()).unwrap();
    run(ctx, &["CACHE TABLE g", "CACHE TABLE total AS SELECT sum(x) AS x FROM g"]).await;
    gauge
}

async fn watching() -> Context {
    builder_with(&[]).watch::<Gauge>().build().await.unwrap()
}

#[tokio::test]
async fn a_new_version_refills_every_dependent_and_the_same_one_reads_nothing() {
    let ctx = watching().await;
    let gauge = cache_gauge(&ctx).await;
    assert_eq!(rows(&ctx, "SELECT x FROM total").await, ["0"]);
    gauge.value.store(7, SeqCst);
    assert_eq!(rows(&ctx, "SELECT x FROM total").await, ["7"]);
    assert_eq!(rows(&ctx, "SELECT x FROM g").await, ["7"]);
    assert_eq!(gauge.scans.load(SeqCst), 2);
}

#[tokio::test]
async fn a_table_that_cannot_report_its_version_is_read_uncached() {
    let ctx = watching().await;
    let gauge = cache_gauge(&ctx).await;
    let before = hits(&ctx);
    gauge.value.store(-1, SeqCst);
    assert_eq!(rows(&ctx, "SELECT x FROM total").await, ["-1"]);
    assert_eq!(hits(&ctx), before);
}

#[tokio::test]
async fn a_table_that_is_not_watched_keeps_its_rows_until_it_is_refreshed() {
    let ctx = context().await;
    cache_gauge(&ctx).await.value.store(7, SeqCst);
    assert_eq!(rows(&ctx, "SELECT x FROM total").await, ["0"]);
    run(&ctx, &["REFRESH TABLE g"]).await;
    assert_eq!(rows(&ctx, "SELECT x FROM total").await, ["7"]);
}
