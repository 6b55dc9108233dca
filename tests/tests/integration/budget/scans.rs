//! What a running scan keeps from the query that reads it.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use charcloth::Context;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::datasource::MemTable;
use futures::TryStreamExt;

use super::{MIB, operator};
use crate::dataframe::fixtures::{entries, frame};
use crate::support::{context, context_with, rows};

const ROWS: i64 = 300_000;

/// A budget of 20 MiB, and a table `t` of eight columns that is one block of nearly as much.
async fn one_large_block(level: &str) -> Context {
    let ctx = context_with(&[
        ("charcloth.memory", "20m"),
        ("spark.sql.defaultCacheStorageLevel", level),
        ("spark.sql.inMemoryColumnarStorage.compressed", "false"),
        ("datafusion.execution.target_partitions", "1"),
    ])
    .await;
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values((0..ROWS).map(|n| n * 99)));
    let columns = (0..8).map(|column| (format!("c{column}"), Arc::clone(&numbers)));
    let whole = RecordBatch::try_from_iter(columns).unwrap();
    let batches = (0..ROWS as usize).step_by(10_000).map(|start| whole.slice(start, 10_000));
    let table = MemTable::try_new(whole.schema(), vec![batches.collect()]).unwrap();
    ctx.register_table("t", Arc::new(table)).unwrap();
    ctx
}

#[tokio::test]
async fn a_join_that_fits_uncached_may_evict_the_block_that_it_reads() {
    for level in ["MEMORY_ONLY", "MEMORY_AND_DISK", "MEMORY_AND_DISK_SER"] {
        let ctx = one_large_block(level).await;
        let join = "SELECT count(*), sum(a.c1 - b.c2) FROM t a JOIN t b ON a.c0 = b.c0";
        let expected = rows(&ctx, join).await;
        rows(&ctx, "CACHE TABLE t").await;
        assert!(entries(&ctx)[0].memory_bytes > 18 * MIB as u64);
        assert_eq!(rows(&ctx, join).await, expected, "{level}");
    }
}

#[tokio::test]
async fn a_scan_whose_block_is_evicted_half_way_gives_each_row_once() {
    for level in ["MEMORY_ONLY", "MEMORY_AND_DISK"] {
        let ctx = one_large_block(level).await;
        rows(&ctx, "CACHE TABLE t").await;
        let query = frame(&ctx, "SELECT c3 FROM t WHERE c5 % 2 = 0").await;
        let mut batches = query.execute_stream().await.unwrap();
        let mut all = vec![batches.try_next().await.unwrap().unwrap()];
        let join = operator(&ctx, false);
        join.try_grow(20 * MIB).unwrap();
        all.extend(batches.try_collect::<Vec<_>>().await.unwrap());
        let found = all.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>());
        assert!(found.flatten().eq((0..ROWS).step_by(2).map(|n| n * 99)), "{level}");
    }
}

#[tokio::test]
async fn a_few_selected_strings_do_not_bring_their_dictionaries_with_them() {
    let ctx = context().await;
    let text = "arrow_cast(lpad(CAST(value % 1000 AS VARCHAR), 200, 'x'), 'Utf8View')";
    let table = format!("CACHE TABLE t AS SELECT value AS id, {text} AS text FROM range(100000)");
    rows(&ctx, &table).await;
    let batches = frame(&ctx, "SELECT text FROM t WHERE id % 100 = 0").await.collect().await;
    // This is what a sort or a join is charged for keeping them.
    let charged: usize = batches.unwrap().iter().map(get_record_batch_memory_size).sum();
    assert!((1000 * 200..2 * 1000 * 200).contains(&charged), "{charged}");
}
