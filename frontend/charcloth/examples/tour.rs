//! A short tour: writes some Parquet, caches it, and asks the same questions before and after.
//!
//! Run it with `cargo run --example tour`.

use std::error::Error;
use std::time::{Duration, Instant};

use charcloth::datafusion::arrow::util::pretty::pretty_format_batches;
use charcloth::datafusion::dataframe::DataFrameWriteOptions;
use charcloth::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MAKE_SALES: &str = "
    SELECT value AS id,
           CASE value % 4 WHEN 0 THEN 'north' WHEN 1 THEN 'south' WHEN 2 THEN 'east' ELSE 'west' END
               AS region,
           value * 7919 % 5000 AS product,
           value * 31 % 997 AS cents
    FROM generate_series(1, 500000)";

const QUESTIONS: [&str; 3] = [
    "SELECT count(*) AS sales, sum(cents) AS cents FROM sales WHERE product = 1234",
    "SELECT max(cents) AS dearest FROM sales WHERE region = 'north' AND product < 50",
    "SELECT region, sum(cents) AS cents FROM sales WHERE cents > 990 GROUP BY 1 ORDER BY 1",
];

#[tokio::main]
async fn main() -> Result<()> {
    let ctx = Context::builder().memory("1g").build().await?;

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("sales.parquet");
    let path = path.to_string_lossy();
    println!("Writing 500,000 sales to {path}");
    let sales = ctx.sql(MAKE_SALES).await?;
    (sales.write_parquet(&path, DataFrameWriteOptions::new(), None)).await?;
    (ctx.register_parquet("sales", &path, Default::default())).await?;

    let mut from_parquet = Vec::new();
    for sql in QUESTIONS {
        from_parquet.push(ask(&ctx, sql).await?);
    }

    let (_, fill_time) = ask(&ctx, "CACHE TABLE sales").await?;
    println!("\n> CACHE TABLE sales\n{fill_time:.1?}");

    for (sql, (expected, uncached)) in QUESTIONS.into_iter().zip(from_parquet) {
        let (answer, cached) = ask(&ctx, sql).await?;
        if answer != expected {
            return Err(format!("{sql}: the cache gave\n{answer}\nand not\n{expected}").into());
        }
        println!("\n> {sql}\n{answer}");
        println!("The same answer: {uncached:.1?} from Parquet, {cached:.1?} from the cache");
    }

    println!("\n> SHOW CACHE");
    ctx.sql("SHOW CACHE").await?.show().await?;
    if cfg!(debug_assertions) {
        println!("\nThis build is not optimized; `--release` gives real times.");
    }
    Ok(())
}

/// Runs a statement, and gives its result as text and the time that it took.
async fn ask(ctx: &Context, sql: &str) -> Result<(String, Duration)> {
    let start = Instant::now();
    let batches = ctx.sql(sql).await?.collect().await?;
    let time = start.elapsed();
    Ok((pretty_format_batches(&batches)?.to_string(), time))
}
