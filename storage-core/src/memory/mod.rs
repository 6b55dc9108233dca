//! Blocks in memory: the budgets that they are charged to, and the order in which they leave.

mod block;
mod greedy_dual;
mod lru;
mod meter;
mod policy;
mod pool;
mod store;

pub(crate) use block::{HeldChunk, MemoryBlock};
pub use greedy_dual::GreedyDualSize;
pub use lru::Lru;
pub(crate) use meter::Meter;
pub use policy::EvictionPolicy;
pub(crate) use pool::{MemoryMode, MemoryPool, Reservation};
pub(crate) use store::MemoryStore;
