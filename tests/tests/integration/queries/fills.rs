//! Two fills are never mixed, and one that ends early leaves no trace.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::DataType;
use charcloth::prelude::*;
use charcloth::storage::BlockId;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use tempfile::TempDir;
use tokio::sync::Notify;

use super::Both;
use crate::dataframe::fixtures::{entries, frame, row_counts, sorted};
use crate::support::{error, rows, rows_of, write_parquet};

const SMALL_BATCHES: [(&str, &str); 3] = [
    ("datafusion.execution.target_partitions", "3"),
    ("datafusion.execution.batch_size", "16"),
    ("spark.sql.inMemoryColumnarStorage.batchSize", "16"),
];

/// The table `t`, with the ids from 0 to 420 in seven files.
async fn seven_files() -> (Both, TempDir) {
    let folder = TempDir::new().unwrap();
    for file in 0..7 {
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(file * 60..(file + 1) * 60));
        let batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
        write_parquet(&folder.path().join(format!("{file}.parquet")), &batch, None);
    }
    let path = folder.path().display();
    let table = format!("CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{path}/'");
    (Both::new(&SMALL_BATCHES, &[&table]).await, folder)
}

#[derive(Clone, Copy, Debug)]
enum Loss {
    Eviction,
    Removal,
}

impl Loss {
    /// Takes one block out of memory.
    async fn strike(self, ctx: &Context) {
        let blocks = ctx.block_manager();
        let before = blocks.memory_used();
        match self {
            Self::Eviction => blocks.execution_memory().acquire(blocks.free_memory() + 1, 0),
            Self::Removal => {
                let mut ids =
                    (0..blocks.new_rdd_id()).map(|rdd| BlockId::Rdd { rdd, partition: 0 });
                blocks.remove_block(&ids.rfind(|id| blocks.status(id).is_some()).unwrap()).await;
            }
        }
        assert!(blocks.memory_used() < before, "{self:?} took nothing");
    }
}

const LOSSES: [Loss; 2] = [Loss::Eviction, Loss::Removal];

#[tokio::test]
async fn a_cache_that_loses_a_block_has_no_doubled_or_missing_row() {
    let queries = [
        "SELECT * FROM t",
        "SELECT id * 2 AS id FROM t WHERE id % 3 > 0",
        "SELECT a.id, b.id AS other FROM t a JOIN t b ON a.id = b.id / 2",
        "SELECT id % 50 AS id, count(*) FROM t GROUP BY 1",
        "SELECT id FROM t WHERE id < 100 UNION ALL SELECT id FROM t",
        "SELECT id FROM t ORDER BY id DESC LIMIT 100",
    ];
    for query in queries {
        for loss in LOSSES {
            let (both, _folder) = seven_files().await;
            both.run(&[&format!("CREATE VIEW v AS {query}")]).await;
            rows(&both.ctx, "CACHE TABLE v OPTIONS ('storageLevel' 'MEMORY_ONLY')").await;
            loss.strike(&both.ctx).await;
            both.assert_cached_rows("SELECT * FROM v").await;
            both.assert_cached_rows("SELECT count(*), sum(id) FROM v").await;
            let all = both.expected("SELECT * FROM v").await.len();
            assert_eq!(row_counts(&both.ctx), [all as u64], "{query} after {loss:?}");
        }
    }
}

#[tokio::test]
async fn a_cached_limit_that_loses_a_block_has_as_many_different_rows() {
    for loss in LOSSES {
        let (Both { ctx, .. }, _folder) = seven_files().await;
        let cache = "CACHE TABLE v OPTIONS ('storageLevel' 'MEMORY_ONLY') AS
                     SELECT id, count(*) FROM (SELECT id FROM t LIMIT 200) GROUP BY id";
        rows(&ctx, cache).await;
        let before = sorted(&ctx, "SELECT id FROM v").await;
        loss.strike(&ctx).await;
        assert_eq!(rows(&ctx, "SELECT count(id), count(DISTINCT id) FROM v").await, ["200,200"]);
        if matches!(loss, Loss::Eviction) {
            assert_eq!(sorted(&ctx, "SELECT id FROM v").await, before, "it spills to disk");
        }
    }
}

#[tokio::test]
async fn a_cached_order_by_that_loses_a_block_keeps_its_order() {
    let query = "SELECT id FROM t ORDER BY id % 7, id DESC";
    for loss in LOSSES {
        let (both, _folder) = seven_files().await;
        let ordered = frame(&both.ctx, query).await.persist(StorageLevel::MEMORY_ONLY).unwrap();
        let expected = both.expected(query).await;
        assert_eq!(rows_of(ordered.clone()).await, expected);
        loss.strike(&both.ctx).await;
        assert_eq!(rows_of(ordered).await, expected, "{loss:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn queries_that_meet_one_lost_block_together_count_its_rows_once() {
    let (Both { ctx, .. }, _folder) = seven_files().await;
    rows(&ctx, "CACHE TABLE t").await;
    Loss::Removal.strike(&ctx).await;
    let totals = frame(&ctx, "SELECT count(id), count(DISTINCT id) FROM t").await;
    let queries = (0..8).map(|_| tokio::spawn(rows_of(totals.clone())));
    for found in futures::future::join_all(queries).await {
        assert_eq!(found.unwrap(), ["420,420"]);
    }
    assert_eq!(row_counts(&ctx), [420]);
}

#[tokio::test]
async fn a_fill_that_fails_on_its_last_rows_leaves_no_block() {
    let (both, _folder) = seven_files().await;
    both.run(&["CREATE VIEW v AS SELECT id, 1 / (419 - id) AS r FROM t"]).await;
    rows(&both.ctx, "CACHE LAZY TABLE v").await;
    assert!(error(&both.ctx, "SELECT * FROM v").await.contains("Divide by zero"));
    let totals = "SELECT count(*), sum(id) FROM v";
    assert_eq!(rows(&both.ctx, totals).await, both.expected(totals).await);
    assert_eq!((entries(&both.ctx)[0].cached_partitions, row_counts(&both.ctx)), (0, vec![0]));
    // The other partitions' tasks let go of their blocks when they are next polled.
    tokio::task::yield_now().await;
    assert_eq!(both.ctx.block_manager().memory_used(), 0);
}

#[tokio::test]
async fn a_fill_that_is_cancelled_half_way_is_begun_again_by_the_next_query() {
    let (Both { ctx, .. }, _folder) = seven_files().await;
    let (reached, is_first) = (Arc::new(Notify::new()), AtomicBool::new(true));
    let signal = Arc::clone(&reached);
    let body = move |arguments: &[ColumnarValue]| {
        if is_first.swap(false, Ordering::SeqCst) {
            signal.notify_one();
        }
        Ok(arguments[0].clone())
    };
    let (input, output) = (vec![DataType::Int64], DataType::Int64);
    ctx.register_udf(create_udf("signal", input, output, Volatility::Immutable, Arc::new(body)));
    rows(&ctx, "CACHE LAZY TABLE v AS SELECT signal(id) AS id FROM t").await;

    let totals = "SELECT count(*), count(DISTINCT id) FROM v";
    tokio::select! {
        biased;
        () = reached.notified() => {}
        _ = rows(&ctx, totals) => panic!("the fill ended before its first batch"),
    }
    assert_eq!(row_counts(&ctx), [0]);
    assert_eq!(rows(&ctx, totals).await, ["420,420"]);
    assert_eq!(row_counts(&ctx), [420]);
}
