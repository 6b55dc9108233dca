//! Timing work, and printing it as `rdd.scala` does.

use std::env;
use std::fmt::Display;
use std::time::Instant;

use crate::Result;

pub fn is_wanted(name: &str) -> bool {
    env::args().nth(1).is_none_or(|part| name.contains(&part))
}

pub fn is_named(name: &str) -> bool {
    env::args().nth(1).is_some_and(|argument| argument == name)
}

pub async fn report<A: Display>(name: &str, work: impl AsyncFn() -> Result<A>) -> Result<()> {
    if is_wanted(name) {
        work().await?;
        let answer = work().await?;
        let mut times = Vec::new();
        for _ in 0..5 {
            let start = Instant::now();
            work().await?;
            times.push(start.elapsed());
        }
        times.sort();
        figure(name, times[2].as_secs_f64() * 1000.0, "ms", answer);
    }
    Ok(())
}

pub fn figure(name: &str, value: f64, unit: &str, answer: impl Display) {
    println!("RESULT {name:<50} {value:>9.3} {unit}  {answer}");
}
