//! Times cached queries through the library: as SQL, over cached DataFrames, and from many clients.
//!
//! ```sh
//! cargo run --release --example query_bench -- PARQUET_FOLDER QUERIES.sql
//! ```

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use charcloth::prelude::*;
use futures::future::try_join_all;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RUNS: usize = 5;
const CLIENTS: usize = 8;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[tokio::main]
async fn main() -> Result<()> {
    let [_, folder, suite] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: query_bench PARQUET_FOLDER QUERIES.sql".into());
    };
    let suite = std::fs::read_to_string(suite)?;
    let queries = Vec::from_iter(suite.split_terminator(";\n").map(str::to_owned));
    // On a worker, as a server's requests would be.
    tokio::spawn(compare(folder.clone(), queries)).await?
}

async fn compare(folder: String, queries: Vec<String>) -> Result<()> {
    let ctx = cache_all(folder.as_ref()).await?;
    let mut frames = Vec::new();
    for sql in &queries {
        frames.push(ctx.sql(sql).await?);
    }
    let (mut as_sql, mut as_frames) = (Vec::new(), Vec::new());
    for (sql, frame) in queries.iter().zip(frames) {
        as_sql.push(median(|| run(ctx.clone(), sql.clone())).await?);
        as_frames.push(median(|| async { Ok(frame.clone().collect().await.map(drop)?) }).await?);
    }
    println!("SQL, geometric mean: {:.2} ms", geometric_mean(&as_sql));
    println!("DataFrames, geometric mean: {:.2} ms", geometric_mean(&as_frames));

    let client = |first: usize| {
        let (ctx, mut queries) = (ctx.clone(), queries.clone());
        let first = first % queries.len();
        queries.rotate_left(first);
        tokio::spawn(async move {
            for sql in queries {
                run(ctx.clone(), sql).await?;
            }
            Result::Ok(())
        })
    };
    let in_turn = median(|| async {
        for first in 0..CLIENTS {
            client(first).await??;
        }
        Ok(())
    });
    let at_once =
        median(|| async { try_join_all((0..CLIENTS).map(client)).await?.into_iter().collect() });
    let share = in_turn.await?.div_duration_f64(at_once.await?);
    println!("{CLIENTS} clients at once: {:.0}% of the throughput of one", 100.0 * share);
    Ok(())
}

/// Each file as a cached DataFrame, under the name of a table.
async fn cache_all(folder: &Path) -> Result<Context> {
    let ctx = Context::builder().build().await?;
    for file in std::fs::read_dir(folder)? {
        let path = file?.path();
        if let (Some(name), true) = (path.file_stem(), path.extension() == Some("parquet".as_ref()))
        {
            let frame = ctx.read_parquet(&*path.to_string_lossy(), Default::default()).await?;
            ctx.register_table(&*name.to_string_lossy(), frame.cache().await?.into_view())?;
        }
    }
    Ok(ctx)
}

async fn run(ctx: Context, sql: String) -> Result<()> {
    Ok(ctx.sql(&sql).await?.collect().await.map(drop)?)
}

/// After a run to warm up.
async fn median<F: Future<Output = Result<()>>>(work: impl Fn() -> F) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..=RUNS {
        let start = Instant::now();
        work().await?;
        times.push(start.elapsed());
    }
    times[1..].sort();
    Ok(times[1 + RUNS / 2])
}

fn geometric_mean(times: &[Duration]) -> f64 {
    let logarithms = times.iter().map(|time| (1000.0 * time.as_secs_f64()).ln());
    (logarithms.sum::<f64>() / times.len() as f64).exp()
}
