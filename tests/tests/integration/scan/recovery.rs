use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::Int64Array;
use charcloth::Context;
use charcloth_storage_core::BlockId;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::collect;
use tempfile::TempDir;

use super::{BATCH_SIZE, metric, numbered, plan, plan_text, sum_metric};
use crate::support::{context_with, error, rows, write_parquet};

const TOTALS: &str = "SELECT count(*), sum(x % 1000), count(DISTINCT x) FROM t WHERE x >= 0";

fn write_part(folder: &Path, part: i64, len: i64) {
    let x = Int64Array::from_iter_values((0..len).map(|n| {
        ((part * len + n).wrapping_mul(0x9E37_79B9_7F4A_7C15u64 as i64) as u64 >> 1) as i64
    }));
    write_parquet(
        &folder.join(format!("t/{part}.parquet")),
        &numbered(vec![("x", Arc::new(x))]),
        None,
    );
}

/// The table `t` of two files, of about 500 KB each when cached, and its right totals.
async fn two_files(level: &str, settings: &[(&str, &str)]) -> (Context, TempDir, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("t")).unwrap();
    (0..2).for_each(|part| write_part(folder.path(), part, 50_000));
    let local = folder.path().join("local");
    let own = [
        (BATCH_SIZE, "1000"),
        ("spark.local.dir", local.to_str().unwrap()),
        ("spark.sql.defaultCacheStorageLevel", level),
    ];
    let ctx = context_with(&[&own, settings].concat()).await;
    ctx.register_parquet("t", folder.path().join("t/").to_str().unwrap(), Default::default())
        .await
        .unwrap();
    let totals = rows(&ctx, TOTALS).await;
    (ctx, folder, totals)
}

fn block_files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files =
        entries.flat_map(|path| if path.is_dir() { block_files(&path) } else { vec![path] });
    files
        .filter(|path| path.file_name().unwrap().to_str().unwrap().parse::<BlockId>().is_ok())
        .collect()
}

/// Flips bits all through the second half of a file.
fn damage(path: &Path) {
    let mut bytes = std::fs::read(path).unwrap();
    let len = bytes.len();
    bytes[len / 2..len * 3 / 4].iter_mut().for_each(|byte| *byte ^= 1);
    std::fs::write(path, bytes).unwrap();
}

async fn remove_first_block(ctx: &Context, folder: &TempDir) {
    let name = block_files(folder.path()).remove(0);
    ctx.block_manager()
        .remove_block(&name.file_name().unwrap().to_str().unwrap().parse().unwrap())
        .await;
}

#[tokio::test]
async fn a_block_that_fails_half_way_is_finished_from_the_source_and_stored_again() {
    let (ctx, folder, totals) = two_files("DISK_ONLY", &[]).await;
    rows(&ctx, "CACHE TABLE t").await;
    damage(&block_files(folder.path())[0]);
    assert_eq!(
        rows(&ctx, "SELECT count(*), sum(x % 1000), count(DISTINCT x) FROM t").await,
        totals
    );
    assert_eq!(metric(&ctx, TOTALS, "chunks_from_disk").await, 100);
    assert_eq!(rows(&ctx, TOTALS).await, totals);
}

#[tokio::test]
async fn a_block_that_goes_after_planning_is_computed_again_unless_its_file_has_changed() {
    let (ctx, folder, _) = two_files("DISK_ONLY", &[]).await;
    rows(&ctx, "CACHE TABLE t").await;
    let (first, second) =
        (plan(&ctx, "SELECT x FROM t").await, plan(&ctx, "SELECT x FROM t").await);
    remove_first_block(&ctx, &folder).await;
    let batches = collect(Arc::clone(&first), ctx.task_ctx()).await.unwrap();
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 100_000);
    assert_eq!(sum_metric(&first, "chunks_from_disk"), 50);
    // Each half is 50,000 random values of eight bytes, and the column `id` is not read.
    for source in ["bytes_from_disk", "bytes_recomputed"] {
        assert!((400_000..440_000).contains(&sum_metric(&first, source)), "{source}");
    }
    assert_eq!(sum_metric(&first, "bytes_from_memory"), 0);

    (0..2).for_each(|part| write_part(folder.path(), part, 10));
    let error = collect(second, ctx.task_ctx()).await.unwrap_err().to_string();
    assert!(error.contains("source changed") && error.contains(".parquet"), "{error}");
}

#[tokio::test]
async fn a_plan_that_is_not_repeatable_is_filled_again_whole() {
    let (ctx, folder, _) = two_files("DISK_ONLY", &[]).await;
    rows(&ctx, "CACHE TABLE some AS SELECT DISTINCT x FROM (SELECT x FROM t LIMIT 60000)").await;
    let counts = "SELECT count(*), count(DISTINCT x) FROM some";
    remove_first_block(&ctx, &folder).await;
    assert_eq!(rows(&ctx, counts).await, ["60000,60000"]);

    damage(&block_files(folder.path())[0]);
    assert_eq!(rows(&ctx, counts).await, ["60000,60000"]);

    block_files(folder.path()).iter().for_each(|file| damage(file));
    ctx.set("datafusion.execution.target_partitions", "1").await.unwrap();
    let mut streamed = rows(&ctx, "SELECT -1 UNION ALL SELECT x FROM some").await;
    let mut stored = rows(&ctx, "SELECT x FROM some UNION ALL SELECT -1").await;
    streamed.sort();
    stored.sort();
    assert!(streamed.len() == 60_001 && streamed == stored);

    // The rows that a large result has given by then may not be those of the next fill.
    block_files(folder.path()).iter().for_each(|file| damage(file));
    let stream = "SELECT repeat(x::text, 100) FROM some";
    assert!(error(&ctx, stream).await.contains("a cached block of 'some' was lost"));
    assert_eq!(rows(&ctx, counts).await, ["60000,60000"]);
}

#[tokio::test]
async fn partitions_are_read_from_the_source_with_pushdown_until_they_fit() {
    let (ctx, _folder, totals) =
        two_files("MEMORY_ONLY", &[("spark.storage.unrollMemoryThreshold", "1024")]).await;
    let query = MemoryConsumer::new("a large query").register(&ctx.runtime_env().memory_pool);
    query.grow(ctx.block_manager().execution_memory().budget() as usize - 800_000);
    rows(&ctx, "CACHE TABLE t").await;
    query.shrink(50 << 20);

    let shown = rows(&ctx, "SHOW CACHE").await;
    assert!(shown[0].starts_with("t,MEMORY_ONLY,1,2,50000,"), "{shown:?}");
    assert_eq!(rows(&ctx, TOTALS).await, totals);
    assert_eq!(rows(&ctx, "SELECT count(*), max(id) FROM t").await, ["100000,49999"]);
    assert_eq!(
        rows(&ctx, "SELECT id % 2, count(*) FROM t GROUP BY 1 ORDER BY 1").await,
        ["0,50000", "1,50000"]
    );
    let text = plan_text(&ctx, "SELECT id FROM t WHERE id = 7").await;
    assert!(
        text.contains("CacheScanExec")
            && text.contains("projection=[id], file_type=parquet, predicate=id@0 = 7"),
        "{text}"
    );

    drop(query);
    assert_eq!(rows(&ctx, TOTALS).await, totals);
    let shown = rows(&ctx, "SHOW CACHE").await;
    assert!(shown[0].starts_with("t,MEMORY_ONLY,2,2,100000,"), "{shown:?}");
}
