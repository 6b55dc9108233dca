//! Builders: the functions by which another process can make the same job.
//!
//! A closure cannot travel, but every process of an application has the same functions. So the
//! driver notes which builder made an RDD, from what argument, and which ids its RDDs were given.
//! A [`Recipe`] is those notes for a job and every RDD that its argument names, and whoever has
//! the same [`Builders`] can call them again and arrive at the same blocks.

mod draft;
mod handle;
mod product;
mod recipe;
mod registry;
mod replay;
pub(crate) mod scope;
mod stand_in;

use std::sync::Arc;

use charcloth_storage_core::BoxError;

use crate::accumulator::AnyAccumulator;
use crate::source::{Shelf, TextFiles};
use crate::store::Checkpoint;
pub(crate) use draft::{Draft, outside_builder};
pub use product::Product;
pub use recipe::Recipe;
pub use registry::Builders;
pub(crate) use replay::Rebuilt;

/// One call of a builder, on the driver.
#[derive(Clone)]
pub struct Call {
    builder: &'static str,
    /// Serializes the argument, which in one process is never needed.
    argument: Arc<dyn Fn() -> Result<Vec<u8>, BoxError> + Send + Sync>,
    notes: Arc<Notes>,
}

/// What a call was told, and what it made, in order.
#[derive(Default)]
struct Notes {
    parallelism: usize,
    ids: Vec<u32>,
    files: Vec<(u32, Arc<TextFiles>)>,
    accumulators: Vec<Arc<dyn AnyAccumulator>>,
}

impl Call {
    pub(crate) fn made(&self, rdd: u32) -> bool {
        self.notes.ids.binary_search(&rdd).is_ok()
    }
}

/// How another context can make an RDD that stands in a builder's argument.
#[derive(Clone)]
pub(crate) enum Origin {
    /// With any checkpoint that stands in for the lineage that the call makes.
    Call(Call, Option<Arc<Checkpoint>>),
    /// The builder then only says what the records are.
    Checkpoint(&'static str, Arc<Checkpoint>),
    /// Only the driver can compute it, and the others fetch its blocks.
    Driver(Arc<Shelf>),
}

impl Origin {
    /// A partitioner of the user's cannot be shipped, so then the builder must still be called.
    pub fn checkpointed(&self, checkpoint: Arc<Checkpoint>, has_custom_scheme: bool) -> Self {
        match self {
            Self::Call(call, _) if has_custom_scheme => Self::Call(call.clone(), Some(checkpoint)),
            Self::Call(Call { builder, .. }, _) | Self::Checkpoint(builder, _) => {
                Self::Checkpoint(builder, checkpoint)
            }
            Self::Driver(_) => Self::Driver(Arc::default()),
        }
    }
}
