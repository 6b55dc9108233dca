//! Builders: the functions by which another process can make the same job.
//!
//! A closure cannot travel, but every process of an application has the same functions. So the
//! driver notes which builder made an RDD, from what argument, and which ids its RDDs were given.
//! A [`Recipe`] is those notes for a job and every RDD that its argument names, and whoever has
//! the same [`Builders`] can call them again and arrive at the same blocks.

mod product;
mod recipe;
mod registry;
pub(crate) mod scope;

use std::sync::Arc;

use charcloth_storage_core::BoxError;

use crate::store::Checkpoint;
pub use product::Product;
pub use recipe::Recipe;
pub use registry::Builders;

/// One call of a builder, on the driver.
#[derive(Clone)]
pub struct Call {
    builder: &'static str,
    /// Serializes the argument, which in one process is never needed.
    argument: Arc<dyn Fn() -> Result<Vec<u8>, BoxError> + Send + Sync>,
    /// Those of the RDDs that it made, in order.
    ids: Arc<[u32]>,
}

/// How another context can make an RDD that a builder returned.
#[derive(Clone)]
pub(crate) enum Origin {
    /// With any checkpoint that stands in for the lineage that the call makes.
    Call(Call, Option<Arc<Checkpoint>>),
    /// The builder then only says what the records are.
    Checkpoint(&'static str, Arc<Checkpoint>),
}

impl Origin {
    pub fn builder(&self) -> &'static str {
        match self {
            Self::Call(Call { builder, .. }, _) | Self::Checkpoint(builder, _) => builder,
        }
    }
}
