//! Word count, k-means and PageRank, in one process or on a cluster.

use charcloth::ContextBuilder;
use charcloth::prelude::*;

use crate::kmeans::{self, Point};
use crate::pagerank::{self, Links};
use crate::report::{is_wanted, report};
use crate::{Result, by_hand, inputs, word_count};

pub fn builder() -> ContextBuilder {
    let inputs = kmeans::builder().register(lines).register(points).register(links);
    inputs.register(weigh_words).register(highest_rank)
}

pub async fn run(ctx: &Context) -> Result<()> {
    words(ctx).await?;
    clusters(ctx).await?;
    ranks(ctx).await
}

fn lines(ctx: &Context, (): ()) -> Rdd<String> {
    ctx.range(0..1_000_000, 4).map(inputs::line).cache()
}

fn weigh_words(ctx: &Context, lines: Rdd<String>) -> Job<u64> {
    let counts = word_count::count_words(ctx, lines);
    counts.map(|(word, count)| word.len() as u64 * count * count).fold(0, |a, b| a + b)
}

async fn words(ctx: &Context) -> Result<()> {
    let name = "word count, 10M words";
    if is_wanted(name) {
        let lines = ctx.call(lines, ());
        report(name, async || Ok(ctx.call(weigh_words, lines.clone()).await?)).await?;
        let lines = lines.collect().await?;
        report(&format!("{name}, by hand"), async || Ok(by_hand::count_words(&lines))).await?;
    }
    Ok(())
}

fn points(ctx: &Context, (): ()) -> Rdd<Point> {
    ctx.range(0..2_000_000, 4).map(inputs::point).cache()
}

async fn clusters(ctx: &Context) -> Result<()> {
    let name = "k-means, k=8, 10 rounds";
    if is_wanted(name) {
        let points = ctx.call(points, ());
        let sum = |centres: Vec<Point>| format!("{:.4}", centres.iter().flatten().sum::<f64>());
        report(name, async || Ok(sum(kmeans::cluster(ctx, &points, 8, 10).await?))).await?;
        let points = points.collect().await?;
        report(&format!("{name}, by hand"), async || Ok(sum(by_hand::cluster(&points, 8, 10))))
            .await?;
    }
    Ok(())
}

fn links(ctx: &Context, (): ()) -> Links {
    ctx.range(0..inputs::PAGES, 4).map(inputs::links).partition_by(4).cache()
}

fn highest_rank(ctx: &Context, links: Links) -> Job<f64> {
    pagerank::rank(ctx, (links, 10)).values().fold(0.0, |a, b| a.max(*b))
}

async fn ranks(ctx: &Context) -> Result<()> {
    let name = "PageRank, 2M links, 10 rounds";
    if is_wanted(name) {
        let links = ctx.call(links, ());
        report(name, async || Ok(format!("{:.4}", ctx.call(highest_rank, links.clone()).await?)))
            .await?;
        let links: Vec<_> = (0..inputs::PAGES).map(|page| inputs::links(&page)).collect();
        let by_key = async || Ok(format!("{:.4}", by_hand::rank_by_key(&links, 10)));
        report(&format!("{name}, by hand"), by_key).await?;
        let by_index = async || Ok(format!("{:.4}", by_hand::rank_by_index(&links, 10)));
        report(&format!("{name}, by hand in arrays"), by_index).await?;
    }
    Ok(())
}
