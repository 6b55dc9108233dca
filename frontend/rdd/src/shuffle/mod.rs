//! Moving records between partitions, and the collections that spill on either side of that.
//!
//! Whether anything spills depends on what else is in memory, and that must not change an answer.
//! So the order of records never depends on it: a reducer reads map outputs in the order of their
//! partitions, keys come out in the order that they were first seen, and sorts are stable. A
//! partition that is computed again therefore has the same records in the same places.

mod batch;
mod budget;
mod exchange;
mod fetch;
mod grouper;
mod order;
mod runs;
mod scale;
mod sorter;
mod table;

pub(crate) use budget::Budget;
pub(crate) use exchange::{MapOutput, MapSide, map_blocks};
pub(crate) use grouper::Grouper;
pub(crate) use order::{ByKey, Order};
pub(crate) use sorter::Sorter;
pub(crate) use table::Table;
