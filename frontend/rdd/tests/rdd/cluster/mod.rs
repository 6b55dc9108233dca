//! Jobs that run on executors, each of which is a context in this process.

mod caches;
mod failures;
mod jobs;
mod losses;
mod pool;
mod programs;
mod recipes;
