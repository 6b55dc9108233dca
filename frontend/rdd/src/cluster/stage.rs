//! Describing one stage to the executors.

use std::collections::{BTreeMap, HashSet};

use charcloth_storage_core::serial;

use super::job::Root;
use super::launch::Launch;
use super::locality::preferred;
use super::message::{self, Order};
use super::{Inputs, RemoteJob, RemoteTask, Target};
use crate::builder::Draft;
use crate::lineage::{Parent, ancestry};
use crate::{Recipe, Result};

impl RemoteJob<'_> {
    /// Prepares these tasks of the stage that ends in `last`, which for a map stage is the shuffled
    /// RDD.
    pub(super) async fn prepare(
        &self,
        root: Root<'_>,
        last: &Parent,
        target: Target,
        partitions: &[usize],
    ) -> Result<Launch> {
        let (engine, executors) = (last.node().engine(), &**self.executors);
        let (id, lineage) = (last.node().id, last.node().lineage());
        let written = lineage.shuffle().filter(|_| matches!(target, Target::ShuffleMap(_)));
        let input = written.map_or_else(|| last.clone(), |shuffle| shuffle.input());

        let (mut inputs, mut computed) = (Inputs::default(), HashSet::new());
        let (mut caches, mut shuffles) = (BTreeMap::new(), BTreeMap::new());
        ancestry(last, |rdd| {
            let (node, lineage) = (rdd.node(), rdd.node().lineage());
            if written.is_some() && node.id == id {
                return computed.insert(id);
            }
            if let Some(visible) = rdd.visible() {
                let stored = Vec::from_iter(visible.stored(node, executors));
                let is_whole = !stored.contains(&false);
                inputs.caches.insert(node.id, stored);
                caches.insert(node.id, visible);
                // Only such an RDD can be made without its lineage.
                if is_whole && self.trusts_caches && lineage.origin.is_some() {
                    return false;
                }
            }
            computed.insert(node.id);
            let Some(shuffle) = lineage.shuffle().filter(|_| node.executors().is_some()) else {
                return node.executors().is_some();
            };
            let maps = 0..shuffle.input().node().partitions();
            let holders = maps.map(|map| shuffle.outputs().holder(executors, node.id, map));
            inputs.shuffles.insert(node.id, holders.collect());
            shuffles.insert(node.id, shuffle.outputs().clone());
            false
        });

        let (job, rdd) = match root {
            Root::Job(call) => (Some(call), None),
            Root::Rdd(rdd) => (None, Some(rdd)),
        };
        // The shuffle is somewhere within that RDD's call.
        computed.extend(rdd.filter(|_| written.is_some()).map(|rdd| rdd.node().id));
        let Draft { recipe, accumulators } =
            Draft::new(engine, job, rdd, |rdd| computed.contains(&rdd)).await?;
        inputs.guards_updates = engine.settings.visibility_tracking && !accumulators.is_empty();

        let task = |&partition| RemoteTask {
            partition,
            preferred: preferred(&input, partition, &inputs, executors),
        };
        let tasks = partitions.iter().map(task).collect();
        let order = Order { rdd: input.node().id, target, inputs };
        let recipe = serial::to_bytes(&recipe).map_err(message::malformed::<Recipe>)?;
        Ok(Launch {
            executors: self.executors.clone(),
            description: message::join(&order, &recipe)?,
            tasks,
            written: written.map(|shuffle| (id, shuffle.outputs().clone())),
            inputs: order.inputs,
            accumulators,
            caches,
            shuffles,
        })
    }
}
