//! The crate's behaviour, through its public API.

mod cluster;
mod disk;
mod eviction;
mod execution;
mod faults;
mod folders;
mod fuzz;
mod greedy_dual;
mod ids;
mod levels;
mod limits;
mod locks;
mod manager;
mod master;
mod migration;
mod overflow;
mod promotion;
mod remote;
mod repeats;
mod replication;
mod serial;
mod shuffles;
mod stress;
mod support;
mod transfer;
mod unrolling;
