//! Ranks the pages of a random web. The links are partitioned once and cached, so no round's join
//! shuffles them.
//!
//! Run it with `cargo run --example pagerank`.

use std::sync::Arc;

use charcloth::prelude::*;
use charcloth::{ContextBuilder, Result};

/// Each page, and those that it links to. A join clones its values, which an `Arc` makes cheap.
pub type Links = Rdd<(i64, Arc<[i64]>)>;

/// Each page that is linked to, and its rank.
pub type Ranks = Rdd<(i64, f64)>;

#[tokio::main]
async fn main() -> Result<()> {
    let ctx = builder().build().await?;
    let links = ctx.call(make_links, 10_000);
    let ranks = ctx.call(rank, (links.clone(), 10));
    for (page, rank) in ctx.call(highest, (ranks, 5)).await? {
        println!("page {page:>5}: {rank:.4}");
    }
    println!("\nOne round:\n{}", ctx.call(rank, (links, 1)).to_debug_string().await?);
    Ok(())
}

/// Closures cannot travel, so each job is made by functions that every process knows.
pub fn builder() -> ContextBuilder {
    Context::builder().register(make_links).register(rank).register(highest)
}

/// Ten links from each page.
pub fn make_links(ctx: &Context, pages: i64) -> Links {
    let links = ctx.range(0..pages, 4).map(move |&page| {
        let mut random = fastrand::Rng::with_seed(page as u64);
        (page, (0..10).map(|_| random.i64(0..pages)).collect())
    });
    links.partition_by(4).cache()
}

/// In each round, a page shares its rank among those that it links to.
pub fn rank(_: &Context, (links, rounds): (Links, u32)) -> Ranks {
    let mut ranks = links.map_values(|_| 1.0);
    for _ in 0..rounds {
        ranks = (links.join(&ranks))
            .flat_map(|(_, (targets, rank)), out| {
                out.extend(targets.iter().map(|&target| (target, rank / targets.len() as f64)));
            })
            .reduce_by_key(|a, b| a + b)
            .map_values(|sum| 0.15 + 0.85 * sum);
    }
    ranks
}

/// The pages with the highest ranks.
pub fn highest(_: &Context, (ranks, top): (Ranks, usize)) -> Job<Vec<(i64, f64)>> {
    ranks.sort_with(|a, b| b.1.total_cmp(&a.1)).take(top)
}
