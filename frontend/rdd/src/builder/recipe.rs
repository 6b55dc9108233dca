//! A job, described for another context.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use charcloth_storage_core::BlockManagerId;
use serde::{Deserialize, Serialize};

use super::stand_in::StandIn;
use super::{Draft, outside_builder};
use crate::lineage::resolve;
use crate::source::Split;
use crate::store::Checkpoint;
use crate::{Job, RddError, Result, StorageLevel};

/// The builder calls that make a job, with the ids and file splits that the driver chose.
///
/// It holds no handle, so keep the job, or its argument, for as long as the recipe is in use.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    pub(super) driver: BlockManagerId,
    /// By id, so each comes after those that its argument names.
    pub(super) rdds: BTreeMap<u32, Step>,
    /// The driver's own RDDs. No builder says what their records are, so each is made by the
    /// argument that names it.
    pub(super) shelved: BTreeMap<u32, StandIn>,
    pub(super) marks: BTreeMap<u32, Marks>,
    /// `None` for a stage that needs only RDDs.
    pub(super) job: Option<Step>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Step {
    pub builder: String,
    pub source: Source,
    pub choices: Choices,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Source {
    Argument(Vec<u8>),
    StandIn(StandIn),
}

/// What the driver chose during a step, which is handed out in the same order elsewhere.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Choices {
    pub parallelism: usize,
    pub ids: VecDeque<u32>,
    pub accumulators: VecDeque<u32>,
    pub splits: BTreeMap<u32, Vec<Split>>,
}

/// What the driver may have changed since the builder returned.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub(super) name: Option<String>,
    pub(super) level: StorageLevel,
    pub(super) checkpoint: Option<Arc<Checkpoint>>,
}

impl<R> Job<R> {
    /// Describes a job that a builder made, so that a context of the same application can
    /// [`rebuild`](crate::Builders::rebuild) it. That lists its files, if no job has.
    pub fn recipe(&self) -> impl Future<Output = Result<Recipe>> + Send + use<R> {
        let plan = self.plan.clone();
        async move {
            let plan = plan.ok_or_else(|| RddError::NotPortable("it has finished".into()))?;
            let call = plan.call.get().ok_or_else(|| outside_builder(&plan))?;
            resolve(&plan.rdd).await?;
            let draft = Draft::new(plan.rdd.node().engine(), Some(call), None, |_| true).await?;
            Ok(draft.recipe)
        }
    }
}
