//! Five measurements of how storage behaves, to set beside Spark's.
//!
//! Run it with `cargo run --example experiments`.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use charcloth::prelude::*;
use get_size2::GetSize;
use serde::{Deserialize, Serialize};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const CITIES: [&str; 5] = ["Beijing", "Shanghai", "Guangzhou", "Shenzhen", "Hangzhou"];

#[derive(Clone, Serialize, Deserialize, GetSize)]
struct User {
    id: i64,
    name: String,
    city: String,
}

#[tokio::main]
async fn main() -> Result {
    let folder = tempfile::tempdir()?;
    let builder = Context::builder().set("spark.local.dir", folder.path().to_string_lossy());
    let ctx = builder.memory("1g").build().await?;
    sizes(&ctx).await?;
    default_levels(&ctx).await?;
    laziness(&ctx).await?;
    pieces(&ctx).await?;
    block_paths(&ctx, folder.path()).await
}

async fn sizes(ctx: &Context) -> Result {
    println!("A. 1,000,000 users in 4 partitions");
    let users = ctx.range(0..1_000_000, 4).map(|&id| User {
        id,
        name: format!("user_{id}"),
        city: CITIES[id as usize % 5].into(),
    });
    for name in ["MEMORY_ONLY", "MEMORY_ONLY_SER", "DISK_ONLY"] {
        users.persist(name.parse()?)?.count().await?;
        let info = users.storage_info().await?;
        let (memory, disk) = (mebibytes(info.memory_bytes), mebibytes(info.disk_bytes));
        println!("   {name:<16}{memory:>6.1} MiB in memory{disk:>6.1} MiB on disk");
        users.unpersist();
    }
    Ok(())
}

async fn default_levels(ctx: &Context) -> Result {
    println!("B. Default levels");
    println!("   RDD: {}", ctx.range(0..10, 1).cache().storage_level().description());
    let level_of = async |sql| -> Result<String> {
        let frame = ctx.sql(sql).await?.cache().await?;
        frame.clone().count().await?;
        Ok(frame.storage_level().description())
    };
    println!("   Dataset: {}", level_of("SELECT * FROM range(10)").await?);
    ctx.set("spark.sql.defaultCacheStorageLevel", "DISK_ONLY").await?;
    println!(
        "   Dataset, with the default set to DISK_ONLY: {}",
        level_of("SELECT * FROM range(20)").await?
    );
    Ok(())
}

async fn laziness(ctx: &Context) -> Result {
    println!("C. Calls of a cached map over 1000 records");
    let calls = ctx.accumulator(0);
    let counter = calls.clone();
    let doubled = ctx.range(0..1000, 4).map(move |number| {
        counter.add(1);
        number * 2
    });
    let doubled = doubled.cache();
    for count in ["first", "second"] {
        doubled.count().await?;
        println!("   {count} count: {}", calls.reset());
    }
    Ok(())
}

async fn pieces(ctx: &Context) -> Result {
    println!("D. A broadcast of 10 MiB of random bytes");
    let mut bytes = vec![0; 10 << 20];
    fastrand::fill(&mut bytes);
    // The driver keeps only the pieces, so the task has to put them together.
    let shared = ctx.broadcast_serialized_only(bytes.clone()).await?;
    let read =
        ctx.parallelize([bytes], 1).map_with(&shared, |read, sent| (read.len(), read == sent));
    for (length, is_same) in read.collect().await? {
        println!("   {} pieces, read back as {length} bytes, the same: {is_same}", shared.pieces());
    }
    Ok(())
}

async fn block_paths(ctx: &Context, folder: &Path) -> Result {
    println!("E. The files of an RDD at DISK_ONLY, under spark.local.dir");
    let numbers = ctx.range(0..1000, 2).persist(StorageLevel::DISK_ONLY)?;
    numbers.count().await?;
    for file in files(folder)? {
        println!("   {}", file.strip_prefix(folder)?.display());
    }
    Ok(())
}

fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path)? {
        found.extend(files(&entry?.path())?);
    }
    Ok(found)
}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}
