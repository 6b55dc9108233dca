//! RDDs and broadcasts in a `Context`, beside its tables.

mod plugins;
mod settings;

use std::fs;
use std::sync::{Arc, mpsc};

use charcloth::prelude::*;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::object_store::ObjectStore;
use datafusion::object_store::memory::InMemory;
use futures::{FutureExt, StreamExt};
use tempfile::TempDir;

use crate::support::{builder_with, context, context_with, rows};

const MIB: i64 = 1 << 20;

/// A filled cache of numbers that take this many bytes.
async fn cached_bytes(ctx: &Context, bytes: i64) -> Rdd<i64> {
    let numbers = ctx.range(0..bytes / 8, 4).cache();
    numbers.count().await.unwrap();
    numbers
}

async fn cached_partitions(rdd: &Rdd<i64>) -> usize {
    rdd.storage_info().await.unwrap().cached_partitions
}

/// A context with blocks on disk, and the folder that it works in.
async fn context_with_files() -> (Context, Rdd<i64>, TempDir) {
    let folder = TempDir::new().unwrap();
    let ctx = context_with(&[("spark.local.dir", folder.path().to_str().unwrap())]).await;
    let numbers = ctx.range(0..100, 2).persist(StorageLevel::DISK_ONLY).unwrap();
    numbers.count().await.unwrap();
    assert!(has_blocks(&folder));
    (ctx, numbers, folder)
}

fn has_blocks(folder: &TempDir) -> bool {
    let mut entries = fs::read_dir(folder).unwrap();
    entries.any(|entry| entry.unwrap().file_name().to_string_lossy().starts_with("blockmgr-"))
}

#[tokio::test]
async fn an_rdd_and_a_table_evict_each_other_from_one_budget() {
    let ctx = context_with(&[
        ("charcloth.memory", "20m"),
        ("spark.executor.cores", "2"),
        ("spark.sql.inMemoryColumnarStorage.compressed", "false"),
    ])
    .await;
    let numbers = cached_bytes(&ctx, 12 * MIB).await;
    assert_eq!(cached_partitions(&numbers).await, 4);

    rows(&ctx, &format!("CACHE TABLE t AS SELECT * FROM range({})", 12 * MIB / 8)).await;
    assert!(cached_partitions(&numbers).await < 4);

    let others = cached_bytes(&ctx, 16 * MIB).await;
    assert_eq!(cached_partitions(&others).await, 4);
    assert!(ctx.cache_manager().entries()[0].disk_bytes > 0);
    assert!(ctx.block_manager().memory_used() <= 20 * MIB as u64);
}

#[tokio::test]
async fn clear_cache_leaves_rdds_and_broadcasts_alone() {
    let ctx = context().await;
    let numbers = cached_bytes(&ctx, MIB).await;
    let shared = ctx.broadcast_serialized_only(vec![1, 2, 3]).await.unwrap();
    rows(&ctx, "CACHE TABLE t AS SELECT 1").await;
    rows(&ctx, "CLEAR CACHE").await;
    assert!(!ctx.is_cached("t").await.unwrap());
    assert_eq!(cached_partitions(&numbers).await, 4);
    assert_eq!(*shared.value().unwrap(), [1, 2, 3]);
}

#[tokio::test]
async fn a_registered_store_serves_text_files_and_checkpoints() {
    let ctx = context_with(&[("spark.checkpoint.dir", "memory://bucket/checkpoints")]).await;
    let lines = || ctx.text_file("memory://bucket/out");
    let unknown = lines().count().await.unwrap_err().to_string();
    assert!(unknown.contains("register_object_store"), "{unknown}");

    let store = Arc::new(InMemory::new());
    let url = ObjectStoreUrl::parse("memory://bucket").unwrap();
    ctx.register_object_store(url.as_ref(), store.clone());
    ctx.range(0..3, 2).save_as_text_file("memory://bucket/out").await.unwrap();
    let lines = lines();
    lines.checkpoint().await.unwrap();
    assert_eq!(lines.collect().await.unwrap(), ["0", "1", "2"]);

    let checkpoints = || store.list(Some(&"checkpoints".into())).count();
    assert_eq!(checkpoints().await, 2);
    drop((lines, ctx));
    assert_eq!(checkpoints().await, 0);
}

#[tokio::test]
async fn the_folder_of_blocks_goes_with_the_context_and_its_last_rdd() {
    let (ctx, numbers, folder) = context_with_files().await;
    drop(ctx);
    assert_eq!(numbers.count().await.unwrap(), 100);
    drop(numbers);
    assert!(!has_blocks(&folder));
}

#[tokio::test]
async fn the_folder_of_blocks_goes_even_if_a_job_has_just_been_cancelled() {
    let (ctx, numbers, folder) = context_with_files().await;
    let (started, has_started) = mpsc::channel();
    let mut job = ctx.range(0..i64::MAX, 1).for_each(move |number| {
        if *number == 0 {
            started.send(()).unwrap();
        }
    });
    assert!((&mut job).now_or_never().is_none());
    has_started.recv().unwrap();
    drop((job, numbers, ctx));
    assert!(!has_blocks(&folder));
}

#[tokio::test]
async fn stop_removes_the_folder_of_blocks_while_rdds_live() {
    let (ctx, numbers, folder) = context_with_files().await;
    ctx.stop();
    assert!(!has_blocks(&folder));
    assert!(numbers.repartition(2).count().await.is_err());
}

#[tokio::test]
async fn stop_removes_checkpoints_while_their_rdds_live() {
    let folder = tempfile::tempdir().unwrap();
    let settings = [("spark.checkpoint.dir", folder.path().to_str().unwrap())];
    let ctx = builder_with(&settings).build().await.unwrap();
    let numbers = ctx.range(0..10, 2);
    numbers.checkpoint().await.unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    ctx.stop();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn only_a_context_that_has_joined_can_rebuild_a_job() {
    fn scaled(ctx: &Context, factor: Broadcast<i64>) -> Job<Vec<i64>> {
        ctx.range(0..3, 2).map_with(&factor, |factor, number| factor * number).collect()
    }

    let builder = || builder_with(&[]).register(scaled);
    let driver = builder().build().await.unwrap();
    let job = driver.call(scaled, driver.broadcast(10).await.unwrap());
    let recipe = job.recipe().await.unwrap();

    let peer = builder().join(&driver).build().await.unwrap();
    assert_eq!(peer.rebuild::<Vec<i64>>(&recipe).await.unwrap().await.unwrap(), [0, 10, 20]);
    let stranger = builder().build().await.unwrap();
    let refusal = stranger.rebuild::<Vec<i64>>(&recipe).await.unwrap_err().to_string();
    assert!(refusal.contains("not joined"), "{refusal}");
}

#[tokio::test]
async fn an_rdd_is_described_by_the_line_that_made_it() {
    let ctx = context().await;
    let received = ctx.receive(futures::stream::iter([1])).await.unwrap();
    let tried = ctx.try_receive(futures::stream::iter(["1".parse::<i64>()])).await.unwrap();
    for rdd in [ctx.range(0..1, 1), ctx.parallelize([1], 1), received, tried] {
        assert!(format!("{rdd:?}").contains(file!()), "{rdd:?}");
    }
    assert!(format!("{:?}", ctx.text_file("lines")).contains(file!()));
}
