//! What each setting for RDDs and broadcasts changes.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Barrier, Mutex, OnceLock};
use std::{fs, thread};

use charcloth::prelude::*;
use charcloth::rdd::{RddError, StageKind};
use charcloth::storage::{BlockGroup, BlockManager};
use tempfile::TempDir;

use super::plugins::Backwards;
use super::{MIB, cached_bytes, cached_partitions};
use crate::support::{builder_with, context, context_with, error, rows};

const BLOCK_SIZE: &str = "spark.broadcast.blockSize";

async fn text_partitions(setting: (&str, &str), bytes: i64) -> usize {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("lines"), "\n".repeat(bytes as usize)).unwrap();
    let lines = context_with(&[setting]).await.text_file(folder.path().to_str().unwrap());
    lines.num_partitions().await.unwrap()
}

#[tokio::test]
async fn cores_is_how_many_tasks_run_at_once() {
    let ctx = context_with(&[("spark.executor.cores", "5")]).await;
    assert_eq!(ctx.default_parallelism(), 5);
    let all_running = Barrier::new(5);
    let threads = ctx.range(0..20, 20).map(move |_| {
        all_running.wait();
        format!("{:?}", thread::current().id())
    });
    assert_eq!(HashSet::<_>::from_iter(threads.collect().await.unwrap()).len(), 5);
}

#[tokio::test]
async fn parallelism_and_the_partition_size_cut_text_files() {
    assert_eq!(text_partitions(("spark.default.parallelism", "1"), 7 * MIB).await, 1);
    assert_eq!(text_partitions(("spark.default.parallelism", "7"), 7 * MIB).await, 7);
    assert_eq!(text_partitions(("spark.files.maxPartitionBytes", "1k"), 10 << 10).await, 10);
}

#[tokio::test]
async fn a_task_is_tried_as_often_as_max_failures_allows() {
    let ctx = context_with(&[("spark.task.maxFailures", "2")]).await;
    let failure = ctx.range(0..1, 1).try_map(|_| Err::<(), _>("no")).count().await.unwrap_err();
    assert!(matches!(failure, RddError::Task { attempts: 2, .. }), "{failure}");
}

#[tokio::test]
async fn a_shuffle_that_keeps_being_lost_is_run_only_so_often() {
    let blocks = Arc::new(OnceLock::<Arc<BlockManager>>::new());
    let shuffles = Arc::new(Mutex::new(Vec::new()));
    let (store, run) = (blocks.clone(), shuffles.clone());
    let lose_output = move |kind| match (kind, run.lock().unwrap()) {
        (StageKind::ShuffleMap(id), mut run) => run.push(id),
        (_, run) => store.get().unwrap().discard_group(BlockGroup::Shuffle(run[0])),
    };
    let builder = builder_with(&[("spark.stage.maxConsecutiveAttempts", "3")]);
    let ctx = builder.stage_runner(Arc::new(Backwards(lose_output))).build().await.unwrap();
    blocks.get_or_init(|| ctx.block_manager().clone());

    let failure = ctx.range(0..10, 1).repartition(2).count().await.unwrap_err();
    assert!(matches!(failure, RddError::ShuffleLost { .. }), "{failure}");
    assert_eq!(shuffles.lock().unwrap().len(), 3);
}

#[tokio::test]
async fn visibility_tracking_has_a_retry_compute_its_cached_partition_again() {
    for (tracking, expected) in [("true", 2), ("false", 1)] {
        let ctx = context_with(&[("spark.rdd.cache.visibilityTracking.enabled", tracking)]).await;
        let (runs, has_failed) = (Arc::new(AtomicUsize::new(0)), AtomicBool::new(false));
        let counter = runs.clone();
        let cached = ctx.range(0..1, 1).map(move |_| counter.fetch_add(1, SeqCst)).cache();
        let fails_once = cached.try_map_partitions::<(), _>(move |records, _| {
            records.for_each(|_| {});
            if has_failed.swap(true, SeqCst) { Ok(()) } else { Err("once") }
        });
        fails_once.count().await.unwrap();
        assert_eq!(runs.load(SeqCst), expected);
    }
}

#[tokio::test]
async fn compression_shrinks_serialized_partitions() {
    for (compress, sizes) in [("true", 1..10_000), ("false", 100_000..110_000)] {
        let ctx = context_with(&[("spark.rdd.compress", compress)]).await;
        let zeros = ctx.parallelize(vec![0_u8; 100_000], 1);
        zeros.persist(StorageLevel::MEMORY_ONLY_SER).unwrap().count().await.unwrap();
        let bytes = zeros.storage_info().await.unwrap().memory_bytes;
        assert!(sizes.contains(&bytes), "{bytes}");
    }
}

#[tokio::test]
async fn the_storage_fraction_protects_cached_rdds_from_shuffles() {
    for (fraction, is_kept) in [("1", true), ("0", false)] {
        let settings = [("charcloth.memory", "16m"), ("spark.memory.storageFraction", fraction)];
        let ctx = context_with(&settings).await;
        let cached = cached_bytes(&ctx, 14 * MIB).await;
        // Constant values keep the shuffle's own blocks small.
        let wide = ctx.range(0..8192, 1).map(|n| (*n, "x".repeat(1024)));
        wide.reduce_by_key(|a, _| a.clone()).count().await.unwrap();
        assert_eq!(cached_partitions(&cached).await == 4, is_kept, "{fraction}");
    }
}

#[tokio::test]
async fn checkpoints_go_to_their_folder_and_need_one() {
    let refusal = context().await.range(0..9, 3).checkpoint().await.unwrap_err();
    assert!(refusal.to_string().contains("spark.checkpoint.dir"), "{refusal}");

    let folder = TempDir::new().unwrap();
    let ctx = context_with(&[("spark.checkpoint.dir", folder.path().to_str().unwrap())]).await;
    let numbers = ctx.range(0..9, 3);
    numbers.checkpoint().await.unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}

#[tokio::test]
async fn the_block_size_and_compression_decide_a_broadcasts_pieces() {
    for (size, compress, pieces) in [("4", "false", 3), ("2048b", "false", 5), ("4k", "true", 1)] {
        let ctx = context_with(&[(BLOCK_SIZE, size), ("spark.broadcast.compress", compress)]).await;
        assert_eq!(ctx.broadcast("x".repeat(10_000)).await.unwrap().pieces(), pieces, "{size}");
    }
}

#[tokio::test]
async fn checksums_travel_with_a_broadcast_unless_they_are_off() {
    let details = async |checksum| {
        let ctx = context_with(&[("spark.broadcast.checksum", checksum)]).await;
        ctx.broadcast(1).await.unwrap().descriptor().unwrap().manifest().details.len()
    };
    assert!(details("false").await < details("true").await);
}

#[tokio::test]
async fn the_block_size_shows_with_its_unit_and_is_fixed_at_start_up() {
    let ctx = context_with(&[(BLOCK_SIZE, "2048")]).await;
    assert_eq!(rows(&ctx, &format!("SET {BLOCK_SIZE}")).await, [format!("{BLOCK_SIZE},2m")]);
    assert!(error(&ctx, &format!("SET {BLOCK_SIZE}=1m")).await.contains("fixed at start-up"));
}
