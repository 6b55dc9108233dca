//! Deep lineages, whose time must grow in step with them, and rounds that must leave nothing.

use std::fs;
use std::path::Path;
use std::time::Instant;

use charcloth::prelude::*;
use sysinfo::{ProcessesToUpdate, System};

use crate::Result;
use crate::report::{figure, is_wanted, report};

type Pairs = Rdd<(i64, i64)>;

pub async fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let builder = Context::builder().set("spark.local.dir", folder.path().to_string_lossy());
    let ctx = builder.build().await?;
    deep(&ctx, "maps", |rdd, _| rdd.map_values(|value| value + 1)).await?;
    deep(&ctx, "cached maps", |rdd, _| rdd.map_values(|value| value + 1).cache()).await?;
    deep(&ctx, "shuffles", |rdd, _| rdd.repartition(4)).await?;
    deep(&ctx, "unions", |rdd, first| rdd.union(first)).await?;
    rounds(&ctx, folder.path()).await
}

/// Builds a lineage, runs it, and frees it.
async fn deep(ctx: &Context, steps: &str, step: fn(&Pairs, &Pairs) -> Pairs) -> Result<()> {
    for depth in [1_000, 10_000] {
        report(&format!("lineage of {depth} {steps}"), async || {
            let first = ctx.range(0..100, 4).map(|&i| (i, i));
            let last = (0..depth).fold(first.clone(), |rdd, _| step(&rdd, &first));
            let count = last.count().await?;
            drop(last);
            ctx.cleaner().idle().await;
            Ok(count)
        })
        .await?;
    }
    Ok(())
}

async fn rounds(ctx: &Context, folder: &Path) -> Result<()> {
    for (name, rounds) in
        [("first 1000 rounds and drops", 1_000), ("next 10000 rounds and drops", 10_000)]
    {
        if !is_wanted(name) {
            continue;
        }
        let start = Instant::now();
        for round in 0..rounds {
            let level = [StorageLevel::MEMORY_ONLY, StorageLevel::DISK_ONLY][round % 2];
            let modulus = ctx.broadcast(7).await?;
            let numbers = ctx.range(0..1000, 4).persist(level)?;
            let pairs = numbers.map_with(&modulus, |modulus, number| (number % modulus, 1));
            pairs.reduce_by_key(|a, b| a + b).count().await?;
        }
        ctx.cleaner().idle().await;
        let time = start.elapsed().as_secs_f64() * 1000.0;
        let blocks = ctx.block_manager();
        let left = format!(
            "left: {} bytes, {} files, {} blocks at the master, {} references; {} MB resident",
            blocks.memory_used(),
            files(folder),
            blocks.master().matching_blocks(&|_| true, false).await?.len(),
            ctx.cleaner().tracked(),
            resident() / 1_000_000,
        );
        figure(name, time, "ms", left);
    }
    Ok(())
}

fn files(path: &Path) -> usize {
    fs::read_dir(path)
        .map_or(1, |entries| entries.flatten().map(|entry| files(&entry.path())).sum())
}

fn resident() -> u64 {
    let mut system = System::new();
    system.refresh_processes(ProcessesToUpdate::All, false);
    let process = sysinfo::get_current_pid().ok().and_then(|id| system.process(id));
    process.map_or(0, |process| process.memory())
}
