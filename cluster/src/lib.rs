//! Runs Charcloth on Ballista executors that share their blocks.
//!
//! A job is a tree of stages. Ballista orders the stages, hands out their tasks, and runs again
//! what an executor took with it. It sees only that tree: what a stage does is opaque bytes, and
//! what a task gives is a block. So its planner rewrites no operator, it opens no port, and
//! shuffles share the memory budget, the checksums and the secret with every other block.
//!
//! - [`Cluster`] is the driver's side, and [`serve`] an executor's.
//! - [`sql`] cuts DataFusion's plans into stages.
//! - [`LocalExecutors`] starts executors on this machine.

mod cluster;
mod error;
mod executor;
mod job;
mod local;
mod output;
mod protocol;
mod schedule;
pub mod sql;

pub use charcloth_network as network;
pub use cluster::{Cluster, ClusterSettings};
pub use error::{ClusterError, Result};
pub use executor::{Work, serve};
pub use job::Task;
pub use local::LocalExecutors;
