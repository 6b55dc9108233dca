//! DataFusion's physical plans on the cluster.
//!
//! A plan is optimized as in one process. [`Distribute`] then gives the executors each operator
//! that works a partition at a time and survives the trip, and marks the borders with exchanges.
//! All else stays on the driver, so any plan can run. A task decodes its stage's operators and
//! executes one partition of them.

mod codec;
mod engine;
mod exchange;
mod input;
mod ipc;
mod join;
mod parts;
mod place;
mod stages;
mod travel;
mod write;

use std::fmt::Debug;
use std::sync::Arc;

use charcloth_storage_core::BlockManagerId;
use datafusion::datasource::physical_plan::FileSource;
use datafusion::error::DataFusionError;
use datafusion::physical_plan::ExecutionPlan;
pub use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalProtoConverterExtension,
};

pub use self::engine::Engine;
pub use self::parts::{Exprs, Properties, Reader, Writer};
pub use self::place::Distribute;
pub use crate::protocol::{from_bytes, to_bytes};

type Plan = Arc<dyn ExecutionPlan>;

/// The operators, beyond DataFusion's own, that executors can run.
pub trait Operators: Debug + Send + Sync {
    /// A codec for one plan. It writes bytes for each function that is its own.
    fn codec(&self) -> Arc<dyn PhysicalExtensionCodec>;

    /// What a node is, if it is one of these.
    fn role(&self, node: &dyn ExecutionPlan) -> Option<Role>;

    /// The nodes that hold a partition of a source.
    fn holders(&self, source: &dyn ExecutionPlan, partition: usize) -> Vec<BlockManagerId>;

    /// Whether the codec writes a scan by this reader, with all of its options.
    fn encodes(&self, _reader: &dyn FileSource) -> bool {
        false
    }

    /// What is to be done about a task's error, unless it is to end the query.
    fn remedy(&self, error: &DataFusionError) -> Option<Remedy>;
}

/// How an operator takes part in a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A leaf whose rows are on the executors.
    Source,
    /// It works on each partition of its input, wherever that is.
    Step,
    /// A step that runs on the executors even if its input does not.
    Sink {
        /// Whether one of its tasks may run again by itself.
        is_repeatable: bool,
    },
}

/// How a failed task can be made good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Run it again, perhaps elsewhere.
    Retry,
    /// End the query with [`InputLost`](crate::ClusterError::InputLost), to be planned anew.
    Replan,
}
