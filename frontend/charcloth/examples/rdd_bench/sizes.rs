//! The same work on a thousand records, and on as many as TPC-H's `lineitem` has at scale factors 1
//! and 10.

use charcloth::ContextBuilder;
use charcloth::prelude::*;

use crate::Result;
use crate::inputs::mix;
use crate::report::{figure, report};

pub const NAME: &str = "sizes";
const RECORDS: [i64; 3] = [1_000, 6_000_000, 60_000_000];
/// Partitions are of one size, as those of files are.
const PARTITION_RECORDS: i64 = 750_000;

type Pairs = Rdd<(i64, i64)>;

pub fn register(builder: ContextBuilder) -> ContextBuilder {
    builder.register(pairs).register(reread).register(reduce).register(sort)
}

/// Each key has about four.
fn pairs(ctx: &Context, records: i64) -> Pairs {
    let partitions = (records / PARTITION_RECORDS).max(2) as usize;
    ctx.range(0..records, partitions).map(move |&n| (mix(n) % (records / 4), n % 100)).cache()
}

fn reread(_: &Context, pairs: Pairs) -> Job<i64> {
    pairs.map(|&(_, value)| value).fold(0, |a, b| a + b)
}

fn reduce(_: &Context, pairs: Pairs) -> Job<i64> {
    pairs.reduce_by_key(|a, b| a + b).values().fold(0, |a, b| *a.max(b))
}

fn sort(_: &Context, pairs: Pairs) -> Job<i64> {
    pairs.sort_by(|&(key, _)| key).values().fold(0, |a, b| a + b)
}

pub async fn run(ctx: &Context) -> Result<()> {
    for records in RECORDS {
        let name = |work| format!("{NAME}: {work}, {records} records");
        report(&name("fill"), async || {
            let fresh = ctx.call(pairs, records);
            let sum = ctx.call(reread, fresh.clone()).await?;
            fresh.unpersist_and_wait().await?;
            Ok(sum)
        })
        .await?;
        let cached = ctx.call(pairs, records);
        report(&name("reread"), async || Ok(ctx.call(reread, cached.clone()).await?)).await?;
        report(&name("reduce"), async || Ok(ctx.call(reduce, cached.clone()).await?)).await?;
        report(&name("sort"), async || Ok(ctx.call(sort, cached.clone()).await?)).await?;
        let bytes = cached.storage_info().await?.memory_bytes;
        figure(&name("size"), bytes as f64 / f64::from(1 << 20), "MiB", "");
    }
    Ok(())
}
