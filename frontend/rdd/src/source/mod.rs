//! RDDs that have no parent.

mod collection;
mod shelf;
mod stream;
mod text;

use std::ops::Range;

pub(crate) use shelf::{Shelf, read_received};
pub(crate) use text::{Split, TextFiles};

/// The part of `0..length` that falls to one of `parts`, as in Spark.
pub(crate) fn share(length: u64, part: usize, parts: usize) -> Range<u64> {
    let edge = |part: usize| (u128::from(length) * part as u128 / parts as u128) as u64;
    edge(part)..edge(part + 1)
}
