//! RDDs, through their public interface.

mod accumulators;
mod actions;
mod builders;
mod cache;
mod cache_faults;
mod checkpoints;
mod cleaning;
mod cluster;
mod deep;
mod failures;
mod journal;
mod keyed;
mod narrow;
mod saving;
mod shuffles;
mod spills;
mod streams;
mod support;
mod text;
