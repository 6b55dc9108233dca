//! The cleaner and the DataFrame cache.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use charcloth::cleaner::Cleaned;
use charcloth::prelude::*;
use futures::StreamExt;

use crate::dataframe::fixtures::{TABLES, cached, entries, hits, names, run};
use crate::support::{builder_with, error, rows, rows_of};

const IDS: &str = "SELECT id FROM people WHERE id > 1";
const UNTRACKED: (&str, &str) = ("spark.cleaner.referenceTracking", "false");

/// A context with the tables `people` and `teams`, and what its cleaner's listener hears.
async fn listening(settings: &[(&str, &str)]) -> (Context, Receiver<Cleaned>) {
    let (tell, heard) = channel();
    let listener = move |what| tell.send(what).unwrap_or_default();
    let ctx = builder_with(settings).cleaner_listener(listener).build().await.unwrap();
    run(&ctx, &TABLES).await;
    (ctx, heard)
}

async fn news(ctx: &Context, heard: &Receiver<Cleaned>) -> Vec<Cleaned> {
    ctx.cleaner().idle().await;
    heard.try_iter().collect()
}

fn only_entry(ctx: &Context) -> Cleaned {
    let [entry] = entries(ctx).try_into().unwrap();
    Cleaned::Dataset(entry.id)
}

fn holds_blocks(ctx: &Context) -> bool {
    ctx.block_manager().memory_used() > 0
}

#[tokio::test]
async fn the_last_frame_frees_the_blocks_at_once_and_then_listeners_hear() {
    let (ctx, heard) = listening(&[]).await;
    let ids = cached(&ctx, IDS).await;
    let entry = only_entry(&ctx);
    let derived = ids.limit(0, Some(1)).unwrap();
    rows_of(derived.clone()).await;
    assert_eq!(news(&ctx, &heard).await, []);
    assert!(holds_blocks(&ctx));

    drop(derived);
    assert!(!holds_blocks(&ctx));
    assert_eq!(news(&ctx, &heard).await, [entry]);
    assert_eq!(ctx.cleaner().tracked(), 0);
}

#[tokio::test]
async fn listeners_hear_nothing_while_a_stream_holds_the_blocks() {
    let (ctx, heard) = listening(&[("datafusion.execution.target_partitions", "1")]).await;
    let values = cached(&ctx, "SELECT value FROM range(100000)").await;
    let entry = only_entry(&ctx);
    let mut batches = values.execute_stream().await.unwrap();
    batches.next().await.unwrap().unwrap();
    assert_eq!(news(&ctx, &heard).await, []);
    assert!(holds_blocks(&ctx));

    drop(batches);
    assert_eq!(news(&ctx, &heard).await, [entry]);
    assert!(!holds_blocks(&ctx));
}

#[tokio::test]
async fn a_table_is_announced_once_it_is_uncached_and_not_when_it_is_refilled_or_moved() {
    let (ctx, heard) = listening(&[]).await;
    let to_disk = "CACHE TABLE people OPTIONS ('storageLevel' 'DISK_ONLY')";
    run(&ctx, &["CACHE TABLE people", "REFRESH TABLE people", IDS, to_disk]).await;
    let entry = only_entry(&ctx);
    ctx.cleaner().sweep();
    assert_eq!(news(&ctx, &heard).await, []);

    run(&ctx, &["UNCACHE TABLE people"]).await;
    assert_eq!(news(&ctx, &heard).await, [entry]);
}

#[tokio::test]
async fn without_reference_tracking_entries_stay_until_they_are_removed() {
    let (ctx, heard) = listening(&[UNTRACKED]).await;
    drop(cached(&ctx, IDS).await);
    drop(ctx.table("teams").await.unwrap().persist(StorageLevel::MEMORY_ONLY).unwrap());
    ctx.cleaner().sweep();
    assert_eq!(rows(&ctx, IDS).await.len(), 3);
    assert_eq!(rows(&ctx, "SELECT * FROM teams").await.len(), 2);
    assert_eq!(hits(&ctx), [1, 1]);

    ctx.sql(IDS).await.unwrap().unpersist();
    assert_eq!(entries(&ctx).len(), 1);
    ctx.clear_cache();
    assert!(!holds_blocks(&ctx));
    assert_eq!(news(&ctx, &heard).await, []);
}

#[tokio::test]
async fn without_reference_tracking_a_failed_cache_table_still_leaves_no_entry() {
    let (ctx, _heard) = listening(&[UNTRACKED]).await;
    error(&ctx, "CACHE TABLE shares AS SELECT 100 / team FROM people").await;
    assert_eq!(names(&ctx), [""; 0]);
}

#[tokio::test]
async fn a_sweep_frees_the_cache_of_a_deregistered_table() {
    let (ctx, heard) = listening(&[]).await;
    run(&ctx, &["CACHE TABLE people"]).await;
    let entry = only_entry(&ctx);
    ctx.deregister_table("people").unwrap();
    assert!(holds_blocks(&ctx));

    ctx.cleaner().sweep();
    assert!(!holds_blocks(&ctx));
    assert_eq!(news(&ctx, &heard).await, [entry]);
}

#[tokio::test]
async fn the_periodic_sweep_needs_no_query_or_call() {
    let (ctx, heard) = listening(&[("spark.cleaner.periodicGC.interval", "1ms")]).await;
    run(&ctx, &["CACHE TABLE people"]).await;
    let entry = only_entry(&ctx);
    ctx.deregister_table("people").unwrap();
    assert_eq!(heard.recv(), Ok(entry));
    assert!(!holds_blocks(&ctx));
}

#[tokio::test]
async fn the_cleaner_ends_with_its_context_though_a_frame_outlives_both() {
    let (ctx, heard) = listening(&[]).await;
    run(&ctx, &["CACHE TABLE teams"]).await;
    let (table, cleaner) = (only_entry(&ctx), Arc::downgrade(ctx.cleaner()));
    let ids = cached(&ctx, IDS).await;
    drop(ctx);
    assert!(cleaner.upgrade().is_none());
    assert_eq!(Vec::from_iter(heard), [table]);
    assert_eq!(rows_of(ids).await.len(), 3);
}
