//! Parquet's float bounds leave NaN out, and its bloom filters tell 0.0 from -0.0.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::record_batch::RecordBatch;
use charcloth::Context;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::prelude::SessionContext;
use tempfile::TempDir;

use crate::support::{context, context_with, oracle, rows, rows_of, write_parquet};

const NAN: f64 = f64::NAN;

/// Each file has row groups of four rows and pages of two.
const FILES: [&[f64]; 4] = [
    &[9.0, 8.0, 7.0, 6.0, -9.0, -8.0, -7.0, -6.0],
    &[1.0, NAN, 1.0, 1.0],
    &[2.0, NAN, 9.5, 3.0, -NAN, 2.0, -9.5, 3.0, 4.0, NAN, -NAN, 4.5],
    &[-1.0, -0.0, 0.5, 1.5, -1.0, 0.0, 0.5, 1.5],
];

const QUERIES: [&str; 19] = [
    "SELECT id FROM t WHERE x > 5 ORDER BY id",
    "SELECT id FROM t WHERE x < -5 ORDER BY id",
    "SELECT id FROM t WHERE x = 0 ORDER BY id",
    "SELECT id FROM t WHERE x = -0.0 ORDER BY id",
    "SELECT id FROM t WHERE x <> 1 ORDER BY id",
    "SELECT id FROM t WHERE x = 'NaN'::double ORDER BY id",
    "SELECT id FROM t WHERE x IN (0, 100, 'NaN'::double) ORDER BY id",
    "SELECT id FROM t WHERE x IN (0, 100, 101, 102, 'NaN'::double) ORDER BY id",
    "SELECT id FROM t WHERE id > 8 AND x > 5 OR id = 0 ORDER BY id",
    "SELECT count(*) FROM (SELECT x FROM t WHERE x BETWEEN 1 AND 5 LIMIT 100)",
    "SELECT max(x), min(x) FROM t",
    "SELECT max(x) FROM t WHERE id >= 0",
    "SELECT id FROM t ORDER BY x DESC, id LIMIT 2",
    "SELECT id FROM t ORDER BY x, id LIMIT 2",
    "SELECT t.id FROM (VALUES ('NaN'::double), (0.0)) v(x) JOIN t ON v.x = t.x ORDER BY id",
    "SELECT id FROM t WHERE x >= (SELECT max(x) FROM t) ORDER BY id",
    "SELECT id, x FROM t ORDER BY id",
    "SELECT x FROM seemingly_constant WHERE id >= 0 ORDER BY x DESC",
    "SELECT max(x), count(DISTINCT x) FROM seemingly_constant",
];

fn write_files(float: &DataType) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut ids = 0..;
    for (number, values) in FILES.iter().enumerate() {
        let id = Int64Array::from_iter_values(ids.by_ref().take(values.len()));
        let x = cast(&Float64Array::from(values.to_vec()), float).unwrap();
        let batch = RecordBatch::try_from_iter([("id", Arc::new(id) as ArrayRef), ("x", x)]);
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(4))
            .set_data_page_row_count_limit(2)
            .set_write_batch_size(2)
            .set_bloom_filter_enabled(true)
            .set_bloom_filter_max_ndv(100);
        let path = folder.path().join(format!("{number}.parquet"));
        write_parquet(&path, &batch.unwrap(), Some(properties.build()));
    }
    folder
}

async fn register(session: &SessionContext, folder: &TempDir) {
    for (name, file) in [("t", ""), ("seemingly_constant", "1.parquet")] {
        let path = folder.path().join(file);
        let registered = session.register_parquet(name, path.to_str().unwrap(), Default::default());
        registered.await.unwrap();
    }
}

async fn wrong_answers(session: &SessionContext, folder: &TempDir) -> Vec<String> {
    let oracle = oracle();
    register(&oracle, folder).await;
    let mut wrong = Vec::new();
    for sql in QUERIES {
        let expected = rows_of(oracle.sql(sql).await.unwrap()).await;
        let actual = rows_of(session.sql(sql).await.unwrap()).await;
        if actual != expected {
            wrong.push(format!("{sql}: {actual:?}, not {expected:?}"));
        }
    }
    wrong
}

async fn assert_right_answers(ctx: &Context, float: DataType, statements: &[&str]) {
    let folder = write_files(&float);
    register(ctx, &folder).await;
    for statement in statements {
        rows(ctx, statement).await;
    }
    assert_eq!(wrong_answers(ctx, &folder).await, [""; 0], "{float}");
}

#[tokio::test]
async fn these_files_mislead_plain_datafusion() {
    let (plain, folder) = (SessionContext::new(), write_files(&DataType::Float64));
    register(&plain, &folder).await;
    let wrong = wrong_answers(&plain, &folder).await;
    assert!(wrong.len() > QUERIES.len() / 2, "{wrong:#?}");
}

#[tokio::test]
async fn uncached_queries_keep_nan_and_both_zeros() {
    for float in [DataType::Float64, DataType::Float32] {
        assert_right_answers(&context().await, float, &[]).await;
    }
}

#[tokio::test]
async fn filters_run_inside_the_reader_keep_nan_and_both_zeros() {
    let ctx = context_with(&[("datafusion.execution.parquet.pushdown_filters", "true")]).await;
    assert_right_answers(&ctx, DataType::Float64, &[]).await;
}

#[tokio::test]
async fn an_attached_session_keeps_nan_and_both_zeros() {
    let ctx = Context::attach(SessionContext::new()).await.unwrap();
    assert_right_answers(&ctx, DataType::Float64, &[]).await;
}

#[tokio::test]
async fn cached_tables_keep_nan_and_both_zeros() {
    let statements = ["CACHE TABLE t", "CACHE TABLE seemingly_constant"];
    assert_right_answers(&context().await, DataType::Float64, &statements).await;
}

#[tokio::test]
async fn a_filtered_fill_keeps_nan() {
    let (ctx, folder) = (context().await, write_files(&DataType::Float64));
    register(&ctx, &folder).await;
    rows(&ctx, "CACHE TABLE big AS SELECT * FROM t WHERE x > 9.2").await;
    let ids = rows(&ctx, "SELECT id FROM big ORDER BY id").await;
    assert_eq!(ids, ["9", "13", "14", "21"]);
}

#[tokio::test]
async fn other_columns_still_prune_and_answer_from_statistics() {
    let (ctx, folder) = (context().await, write_files(&DataType::Float64));
    register(&ctx, &folder).await;
    let plan = rows(&ctx, "EXPLAIN SELECT * FROM t WHERE id = 9 AND x > 5").await;
    let plan = plan.concat();
    assert!(plan.contains("id_min") && !plan.contains("x_max"), "{plan}");
    let plan = rows(&ctx, "EXPLAIN SELECT max(id), count(x) FROM t").await;
    assert!(!plan.concat().contains("DataSourceExec"), "{plan:?}");
}
