//! An RDD of ten times the budget. `bench/budget.py` runs it alone, and watches its memory.

use std::time::Instant;

use charcloth::prelude::*;

use crate::Result;
use crate::report::figure;

pub const NAME: &str = "ten budgets";
const BUDGET_MIB: usize = 256;
const TEXT_BYTES: usize = 224;
const ROWS: i64 = (10 * (BUDGET_MIB << 20) / (size_of::<(i64, String)>() + TEXT_BYTES)) as i64;

pub async fn run() -> Result<()> {
    let ctx = Context::builder().memory(format!("{BUDGET_MIB}m")).build().await?;
    let start = Instant::now();
    // A prime that does not divide the count visits each key once.
    let pair = |n: &i64| (n * 7919 % ROWS, format!("{n:TEXT_BYTES$}"));
    let pairs = ctx.range(0..ROWS, 16).map(pair).persist(StorageLevel::MEMORY_AND_DISK)?;
    pairs.count().await?;
    let grouped = pairs.reduce_by_key(|first, _| first.clone());
    let places = grouped.sort_by(|pair| pair.0).zip_with_index();
    let in_place = places.filter(|(pair, place)| pair.0 == *place as i64).count().await?;
    if in_place != ROWS as u64 {
        return Err(format!("only {in_place} of {ROWS} records are in their places").into());
    }
    figure(NAME, start.elapsed().as_secs_f64() * 1000.0, "ms", format!("budget {BUDGET_MIB} MiB"));
    Ok(())
}
