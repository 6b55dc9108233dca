//! Clusters cached points with k-means. Each round broadcasts the centres, and the cleaner frees
//! that broadcast and the round's shuffle when they are dropped.
//!
//! Run it with `cargo run --example kmeans`.

use std::array;

use charcloth::prelude::*;
use charcloth::{ContextBuilder, Result};

/// A place in ten dimensions.
pub type Point = [f64; 10];

/// The sum of a cluster's points, and their count.
type Total = (Point, u64);

#[tokio::main]
async fn main() -> Result<()> {
    let ctx = builder().build().await?;
    let points = ctx.call(make_points, 100_000);
    for centre in cluster(&ctx, &points, 4, 10).await? {
        println!("{centre:.2?}");
    }
    println!("{:?}", points.storage_info().await?);
    Ok(())
}

/// Closures cannot travel, so each job is made by functions that every process knows.
pub fn builder() -> ContextBuilder {
    Context::builder().register(make_points).register(first_points).register(move_centres)
}

/// Points that are scattered around four places.
pub fn make_points(ctx: &Context, count: i64) -> Rdd<Point> {
    let scatter = |&i: &i64| {
        let mut random = fastrand::Rng::with_seed(i as u64);
        array::from_fn(|_| (i % 4) as f64 + random.f64() - 0.5)
    };
    ctx.range(0..count, 4).map(scatter).cache()
}

/// The centres of `k` clusters, starting from the first points.
pub async fn cluster(
    ctx: &Context,
    points: &Rdd<Point>,
    k: usize,
    rounds: u32,
) -> Result<Vec<Point>> {
    let mut centres = ctx.call(first_points, (points.clone(), k)).await?;
    for _ in 0..rounds {
        let shared = ctx.broadcast(centres).await?;
        centres = ctx.call(move_centres, (points.clone(), shared)).await?;
    }
    Ok(centres)
}

/// Where the centres start.
pub fn first_points(_: &Context, (points, k): (Rdd<Point>, usize)) -> Job<Vec<Point>> {
    points.take(k)
}

/// One round: each centre moves to the mean of the points that are nearest to it.
pub fn move_centres(
    _: &Context,
    (points, centres): (Rdd<Point>, Broadcast<Vec<Point>>),
) -> Job<Vec<Point>> {
    let add = |total: &mut Total, (sum, count): &Total| {
        total.0.iter_mut().zip(sum).for_each(|(total, x)| *total += x);
        total.1 += count;
    };
    let totals = points
        .map_with(&centres, |centres, point| (nearest(centres, point), (*point, 1)))
        .aggregate_by_key(Total::default(), add, add);
    totals.collect().map(|mut totals| {
        totals.sort_by_key(|(centre, _)| *centre);
        totals.iter().map(|(_, (sum, count))| sum.map(|x| x / *count as f64)).collect()
    })
}

/// The index of the centre that is nearest to a point.
pub fn nearest(centres: &[Point], point: &Point) -> usize {
    let (mut best, mut least) = (0, f64::MAX);
    for (index, centre) in centres.iter().enumerate() {
        let distance: f64 = centre.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum();
        if distance < least {
            (best, least) = (index, distance);
        }
    }
    best
}
