//! RDD programs on executors.

use std::collections::BTreeMap;
use std::fs;

use charcloth::ContextBuilder;
use charcloth::prelude::*;
use get_size2::GetSize;
use serde::{Deserialize, Deserializer, Serialize};
use tempfile::TempDir;

use super::{die_once, end, eventually, executors, on_cluster};
use crate::examples::{kmeans, pagerank, word_count};
use crate::support::rows_of;

/// The answers of a program on a cluster, and in one process.
async fn both<R>(builder: fn() -> ContextBuilder, program: impl AsyncFn(&Context) -> R) -> (R, R) {
    let cluster = on_cluster(builder(), 2).build().await.unwrap();
    let theirs = program(&cluster).await;
    cluster.cleaner().idle().await;
    let master = cluster.block_manager().master();
    eventually(async || master.matching_blocks(&|_| true, true).await.unwrap().is_empty()).await;
    (theirs, program(&builder().build().await.unwrap()).await)
}

#[tokio::test]
async fn word_count_runs_unchanged() {
    let (theirs, ours) = both(word_count::builder, async |ctx| {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("a.txt"), "flint and steel\nand  char\n").unwrap();
        fs::write(folder.path().join("b.txt"), "char and cloth").unwrap();
        let lines = ctx.call(word_count::read_lines, folder.path().display().to_string());
        let counts = ctx.call(word_count::count_words, lines);
        ctx.call(word_count::commonest, (counts, 2)).await.unwrap()
    })
    .await;
    assert_eq!(theirs, [("and".to_owned(), 3), ("char".to_owned(), 2)]);
    assert_eq!(theirs, ours);
}

#[tokio::test]
async fn kmeans_runs_unchanged() {
    let (theirs, ours) = both(kmeans::builder, async |ctx| {
        let points = ctx.call(kmeans::make_points, 2000);
        let centres = kmeans::cluster(ctx, &points, 4, 3).await.unwrap();
        (centres, points.storage_info().await.unwrap().cached_partitions)
    })
    .await;
    assert_eq!(theirs, ours);
}

#[tokio::test]
async fn pagerank_runs_unchanged() {
    let (theirs, ours) = both(pagerank::builder, async |ctx| {
        let ranks = ctx.call(pagerank::rank, (ctx.call(pagerank::make_links, 300), 3));
        ctx.call(pagerank::highest, (ranks, 5)).await.unwrap()
    })
    .await;
    assert_eq!(theirs, ours);
}

const COUNT: i64 = 6000;

fn three() -> ContextBuilder {
    let builder =
        Context::builder().register(numbers).register(sums).register(shifted).register(squares);
    on_cluster(builder, 3)
}

/// Counts each record that it computes.
fn numbers(ctx: &Context, computed: Accumulator<u64>) -> Rdd<i64> {
    ctx.range(0..COUNT, 6).map(move |&n| {
        computed.add(1);
        n
    })
}

/// Kills an executor before the shuffle or after it.
fn sums(_: &Context, (numbers, marker, is_late): (Rdd<i64>, String, bool)) -> Job<Vec<(i64, i64)>> {
    let die = move |now: bool| now.then(|| die_once(&marker));
    let early = die.clone();
    let pairs = numbers.map(move |&n| {
        early(!is_late && n == COUNT - 1);
        (n % 100, n)
    });
    let sums = pairs.reduce_by_key(|a, b| a + b).map(move |&pair| {
        die(is_late && pair.0 == 77);
        pair
    });
    sums.collect()
}

async fn check_sums_with_kill(is_late: bool) {
    let ctx = three().build().await.unwrap();
    let (folder, computed) = (TempDir::new().unwrap(), ctx.accumulator(0));
    let marker = folder.path().join("marker").display().to_string();
    let mut sums =
        ctx.call(sums, (ctx.call(numbers, computed.clone()), marker, is_late)).await.unwrap();
    sums.sort();
    let mut expected = BTreeMap::new();
    (0..COUNT).for_each(|n| *expected.entry(n % 100).or_default() += n);
    assert_eq!(sums, Vec::from_iter(expected));
    assert_eq!(executors(&ctx).len(), 2);
    assert!(is_late || computed.value() == COUNT as u64, "{computed:?}");
}

#[tokio::test]
async fn a_kill_in_a_map_stage_doubles_no_record_or_update() {
    check_sums_with_kill(false).await;
}

#[tokio::test]
async fn a_kill_in_the_last_stage_has_the_lost_map_output_made_again() {
    check_sums_with_kill(true).await;
}

/// Kills the first executor that reads it, which by then holds pieces that others may ask for.
#[derive(Serialize, GetSize)]
struct Deadly(String, Vec<i64>);

impl<'de> Deserialize<'de> for Deadly {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (marker, values): (String, _) = Deserialize::deserialize(deserializer)?;
        die_once(&marker);
        Ok(Self(marker, values))
    }
}

fn shifted(ctx: &Context, table: Broadcast<Deadly>) -> Job<i64> {
    ctx.range(0..COUNT, 6).map_with(&table, |table, &n| table.1[n as usize]).fold(0, |a, b| a + b)
}

#[tokio::test]
async fn a_kill_during_a_broadcast_changes_no_answer() {
    let ctx = three().set("spark.broadcast.blockSize", "1k").build().await.unwrap();
    let folder = TempDir::new().unwrap();
    let values: Vec<_> = (0..COUNT).map(|n| n * n).collect();
    let marker = folder.path().join("marker").display().to_string();
    let table = ctx.broadcast(Deadly(marker, values.clone())).await.unwrap();
    assert!(table.pieces() > 10);
    assert_eq!(ctx.call(shifted, table).await.unwrap(), values.iter().sum::<i64>());
    assert_eq!(executors(&ctx).len(), 2);
}

#[tokio::test]
async fn nothing_is_computed_again_after_a_kill_with_two_copies_or_after_decommissioning() {
    let ctx = three().build().await.unwrap();
    let computed = ctx.accumulator(0);
    let twice = ctx.call(numbers, computed.clone()).persist(StorageLevel::MEMORY_ONLY_2).unwrap();
    let expected: Vec<_> = (0..COUNT).collect();
    assert_eq!(twice.collect().await.unwrap(), expected);
    end(&ctx, &executors(&ctx)[0], "KILL").await;
    assert_eq!(twice.collect().await.unwrap(), expected);
    assert_eq!(computed.reset(), COUNT as u64);

    let once = ctx.call(numbers, computed.clone()).cache();
    assert_eq!(once.collect().await.unwrap(), expected);
    end(&ctx, &executors(&ctx)[0], "TERM").await;
    assert_eq!(once.collect().await.unwrap(), expected);
    assert_eq!(computed.value(), COUNT as u64);
}

/// Its one record is made only while two processes are making it.
fn rendezvous(ctx: &Context, folder: String) -> Rdd<i64> {
    ctx.range(7..8, 1).map(move |&n| {
        fs::write(format!("{folder}/{}", std::process::id()), "").unwrap();
        while fs::read_dir(&folder).unwrap().count() < 2 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        n
    })
}

#[tokio::test]
async fn two_executors_that_replicate_one_block_to_each_other_both_finish() {
    let ctx = on_cluster(Context::builder().register(rendezvous), 2).build().await.unwrap();
    let folder = TempDir::new().unwrap();
    let rdd = ctx.call(rendezvous, folder.path().display().to_string());
    let rdd = rdd.persist(StorageLevel::MEMORY_ONLY_2).unwrap();
    let (one, other) = futures::try_join!(rdd.collect(), rdd.collect()).unwrap();
    assert_eq!([one, other], [[7], [7]]);
    let block = charcloth::storage::BlockId::Rdd { rdd: rdd.id(), partition: 0 };
    assert_eq!(ctx.cluster().unwrap().holders(&block).len(), 2);
}

fn squares(ctx: &Context, numbers: Vec<i64>) -> Rdd<(i64, i64)> {
    ctx.parallelize(numbers, 2).map(|&n| (n, n * n))
}

#[tokio::test]
async fn large_arguments_and_results_travel_and_rdds_become_tables() {
    let ctx = three().build().await.unwrap();
    let numbers: Vec<_> = (1_000_000..1_400_000).collect();
    let squares = ctx.call(squares, numbers.clone());
    let collected = squares.collect().await.unwrap();
    assert!(collected.into_iter().eq(numbers.iter().map(|&n| (n, n * n))));

    let frame = ctx.call(self::squares, vec![1, 2, 3]).to_dataframe(&ctx).unwrap();
    let mut rows = rows_of(frame).await;
    rows.sort();
    assert_eq!(rows, ["1,1", "2,4", "3,9"]);
}

#[tokio::test]
async fn a_closure_outside_a_builder_is_refused_on_the_driver() {
    let ctx = three().build().await.unwrap();
    let message = ctx.range(0..4, 2).map(|n| n + 1).collect().await.unwrap_err().to_string();
    assert!(message.contains("builder"), "{message}");
}
