//! Prints the commonest words of a file, a folder or a glob.
//!
//! Run it with `cargo run --example word_count -- 'docs/*.md'`.

use std::cmp::Reverse;
use std::env;

use charcloth::prelude::*;
use charcloth::{ContextBuilder, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let path = env::args().nth(1).unwrap_or("README.md".into());
    let ctx = builder().build().await?;

    let lines = ctx.call(read_lines, path);
    let counts = ctx.call(count_words, lines);
    for (word, count) in ctx.call(commonest, (counts, 10)).await? {
        println!("{count:>9} {word}");
    }
    Ok(())
}

/// Closures cannot travel, so each job is made by functions that every process knows.
pub fn builder() -> ContextBuilder {
    Context::builder().register(read_lines).register(count_words).register(commonest)
}

/// The lines of the files at a path.
pub fn read_lines(ctx: &Context, path: String) -> Rdd<String> {
    ctx.text_file(path)
}

/// Each word, and how often it occurs.
pub fn count_words(_: &Context, lines: Rdd<String>) -> Rdd<(String, u64)> {
    lines
        .flat_map(|line, out| {
            out.extend(line.split_ascii_whitespace().map(|word| (word.into(), 1)))
        })
        .reduce_by_key(|a, b| a + b)
}

/// The words with the highest counts.
pub fn commonest(
    _: &Context,
    (counts, top): (Rdd<(String, u64)>, usize),
) -> Job<Vec<(String, u64)>> {
    counts.sort_by(|(_, count)| Reverse(*count)).take(top)
}
