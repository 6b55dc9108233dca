//! The crate's behaviour, through its public API, on several block managers in one process.

mod concurrency;
mod creation;
mod eviction;
mod factory;
mod fetching;
mod removal;
mod support;
