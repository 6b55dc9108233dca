//! The crate's behaviour, through its public API.

mod cluster;
mod disk;
mod eviction;
mod execution;
mod faults;
mod ids;
mod levels;
mod locks;
mod manager;
mod master;
mod migration;
mod promotion;
mod remote;
mod replication;
mod serial;
mod shuffles;
mod stress;
mod support;
mod transfer;
mod unrolling;
