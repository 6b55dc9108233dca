//! A job, described for another context.

use std::collections::BTreeMap;
use std::sync::Arc;

use charcloth_storage_core::BlockManagerId;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::scope::{self, Scope};
use super::{Call, Origin};
use crate::lineage::{Layout, Parent, ancestry, resolve};
use crate::source::Split;
use crate::store::Checkpoint;
use crate::{Job, Rdd, RddError, Record, Result, StorageLevel};

/// The builder calls that make a job, with the ids and file splits that the driver chose.
///
/// It holds no handle, so keep the job, or its argument, for as long as the recipe is in use.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    pub(super) driver: BlockManagerId,
    pub(super) parallelism: usize,
    pub(super) splits: BTreeMap<u32, Vec<Split>>,
    /// By id, so each comes after those that its argument names.
    pub(super) rdds: BTreeMap<u32, (Step, Marks)>,
    pub(super) job: Step,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    pub(super) builder: String,
    pub(super) ids: Vec<u32>,
    pub(super) source: Source,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Source {
    Argument(Vec<u8>),
    Checkpoint { files: Arc<Checkpoint>, width: usize, hash_partitions: Option<usize> },
}

/// What the driver may have changed since the builder returned.
#[derive(Clone, Serialize, Deserialize)]
pub struct Marks {
    pub(super) name: Option<String>,
    pub(super) level: StorageLevel,
    pub(super) checkpoint: Option<Arc<Checkpoint>>,
}

impl<R> Job<R> {
    /// Describes a job that a builder made, so that a context of the same application can
    /// [`rebuild`](crate::Builders::rebuild) it. That lists its files, if no job has.
    pub fn recipe(&self) -> impl Future<Output = Result<Recipe>> + Send + use<R> {
        let plan =
            self.plan.as_ref().map(|plan| (plan.rdd.clone(), plan.call.clone(), plan.location));
        async move {
            let finished = || RddError::NotPortable("it has finished".into());
            let (rdd, call, location) = plan.ok_or_else(finished)?;
            let call = call.ok_or_else(|| outside_builder(format!("the action at {location}")))?;
            describe(rdd, call).await
        }
    }
}

async fn describe(last: Parent, call: Call) -> Result<Recipe> {
    resolve(&last).await?;
    let engine = last.node().engine();
    let mut splits = BTreeMap::new();
    for rdd in ancestry(&last, |_| true) {
        if let Layout::Listed(files) = &rdd.node().lineage().layout {
            splits.insert(rdd.node().id, files.list(engine).await?.to_vec());
        }
    }

    let (mut rdds, mut named) = (BTreeMap::new(), Vec::new());
    let job = call.step(&mut named)?;
    while let Some(rdd) = named.pop() {
        let (node, lineage) = (rdd.node(), rdd.node().lineage());
        if rdds.contains_key(&node.id) {
            continue;
        }
        let mut marks =
            Marks { name: node.name.read().clone(), level: rdd.level(), checkpoint: None };
        let step = match lineage.origin.as_ref().ok_or_else(|| outside_builder(node.to_string()))? {
            Origin::Call(call, checkpoint) => {
                marks.checkpoint.clone_from(checkpoint);
                call.step(&mut named)?
            }
            Origin::Checkpoint(builder, files) => Step {
                builder: (*builder).to_owned(),
                ids: vec![node.id],
                source: Source::Checkpoint {
                    files: files.clone(),
                    width: node.width,
                    hash_partitions: node.scheme().and_then(|scheme| scheme.hash_partitions()),
                },
            },
        };
        rdds.insert(node.id, (step, marks));
    }
    let (driver, parallelism) = (engine.blocks.id().clone(), engine.settings.parallelism());
    Ok(Recipe { driver, parallelism, splits, rdds, job })
}

fn outside_builder(what: String) -> RddError {
    RddError::NotPortable(format!("{what} did not come from a registered builder"))
}

impl Call {
    /// Adds the RDDs that its argument holds to `named`.
    fn step(&self, named: &mut Vec<Parent>) -> Result<Step> {
        let (argument, scope, refusal) = scope::enter(Scope::Shipping(Vec::new()), &*self.argument);
        if let Scope::Shipping(rdds) = scope {
            named.extend(rdds);
        }
        let argument = argument.map_err(|cause| {
            let cause = refusal.unwrap_or(cause.to_string());
            RddError::NotPortable(format!("the argument of {}: {cause}", self.builder))
        })?;
        Ok(Step {
            builder: self.builder.to_owned(),
            ids: self.ids.to_vec(),
            source: Source::Argument(argument),
        })
    }
}

impl<T: Record> Serialize for Rdd<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        scope::ship(self.erased()).map_err(ser::Error::custom)?;
        self.id().serialize(serializer)
    }
}

impl<'de, T: Record> Deserialize<'de> for Rdd<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scope::rebuilt(u32::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
