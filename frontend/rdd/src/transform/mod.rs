//! RDDs that are made from others.

mod combine;
mod join;
mod pairs;
mod partitions;
mod records;
mod regroup;
mod sample;
mod sides;
mod sort;
mod union;

pub(crate) use pairs::key_and_value;
pub use partitions::Partition;
