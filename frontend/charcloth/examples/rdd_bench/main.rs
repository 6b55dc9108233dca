//! The work of `bench/rdd.scala` through the public API, and the three programs again as
//! hand-written threaded loops. `bench/compare_rdd.py` runs it beside Spark.
//!
//! Each figure is the median of five runs after two warm-ups. An argument keeps only the work
//! whose name holds it. With `CHARCLOTH_MASTER=local-cluster[2]` it runs the three programs alone.
//! The work called `sizes` and `ten budgets` runs only when it is named.

mod by_hand;
mod inputs;
mod limits;
mod overflow;
mod programs;
mod report;
mod sizes;

#[expect(dead_code, reason = "only the program is used, and not its input")]
#[path = "../kmeans.rs"]
mod kmeans;
#[expect(dead_code, reason = "only the program is used, and not its input")]
#[path = "../pagerank.rs"]
mod pagerank;
#[expect(dead_code, reason = "only the program is used, and not its input")]
#[path = "../word_count.rs"]
mod word_count;

use std::sync::Arc;

use charcloth::prelude::*;
use charcloth::rdd::Storable;

use inputs::User;
use report::{figure, is_named, is_wanted, report};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<()> {
    if is_named(overflow::NAME) {
        return overflow::run().await;
    }
    let ctx = sizes::register(programs::builder()).memory("8g").build().await?;
    if is_named(sizes::NAME) {
        return sizes::run(&ctx).await;
    }
    if ctx.cluster().is_some() {
        return programs::run(&ctx).await;
    }
    for level in ["MEMORY_ONLY", "MEMORY_ONLY_SER", "DISK_ONLY"] {
        users(&ctx, level, "", inputs::user).await?;
        users(&ctx, level, ", in compact strings", inputs::compact_user).await?;
    }

    let tiny = ctx.range(0..1000, 4).cache();
    report("one job on a tiny cached RDD", async || Ok(tiny.count().await?)).await?;

    programs::run(&ctx).await?;
    broadcast(&ctx).await?;
    limits::run().await
}

async fn users<Name: Storable + AsRef<str>, City: Storable + AsRef<str>>(
    ctx: &Context,
    name: &str,
    variant: &str,
    user: impl Fn(&i64) -> User<Name, City> + Copy + Send + Sync + 'static,
) -> Result<()> {
    let level = name.parse()?;
    let fresh = || ctx.range(0..1_000_000, 4).map(user).persist(level);
    report(&format!("users {name} fill{variant}"), async || {
        let users = fresh()?;
        let count = users.count().await?;
        users.unpersist_and_wait().await?;
        Ok(count)
    })
    .await?;

    let users = fresh()?;
    report(&format!("users {name} reread{variant}"), async || {
        let in_city = users.filter(|user| user.city.as_ref() == "Hangzhou");
        Ok(in_city.map(|user| user.name.as_ref().len()).fold(0, |a, b| a + b).await?)
    })
    .await?;
    let info = users.storage_info().await?;
    if info.cached_partitions > 0 {
        let size = (info.memory_bytes + info.disk_bytes) as f64 / f64::from(1 << 20);
        figure(&format!("users {name} size{variant}"), size, "MiB", "");
    }
    Ok(users.unpersist_and_wait().await?)
}

async fn broadcast(ctx: &Context) -> Result<()> {
    let name = "broadcast 100 MiB, read by 4 tasks";
    if is_wanted(name) {
        // Shared, so that as on the JVM no round begins by copying it.
        let bytes = Arc::new(inputs::bytes());
        report(name, async || {
            let shared = ctx.broadcast_shared(bytes.clone()).await?;
            let samples = ctx.range(0..4, 4).map_with(&shared, |bytes, &start| {
                bytes[start as usize..]
                    .iter()
                    .step_by(4096)
                    .map(|&byte| u64::from(byte))
                    .sum::<u64>()
            });
            let sum = samples.fold(0, |a, b| a + b).await?;
            shared.destroy().await?;
            Ok(sum)
        })
        .await?;
    }
    Ok(())
}
