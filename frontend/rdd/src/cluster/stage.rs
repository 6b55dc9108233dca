//! Describing one stage to the executors.

use std::collections::HashSet;
use std::slice;

use charcloth_storage_core::serial;

use super::job::Root;
use super::launch::{Launch, Sources};
use super::locality::preferred;
use super::message::{self, Order};
use super::{RemoteJob, RemoteTask, Target};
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

        // A sort's map tasks read its samples too, which are another of its parents.
        let read = if written.is_some() { &lineage.parents[..] } else { slice::from_ref(last) };
        let (mut sources, mut computed) = self.survey(read);
        let (job, rdd) = match root {
            Root::Job(call) => (Some(call), None),
            Root::Rdd(rdd) => (None, Some(rdd)),
        };
        if written.is_some() {
            // The shuffle is somewhere within that RDD's call.
            computed.extend(rdd.map(|rdd| rdd.node().id));
        }
        let Draft { recipe, accumulators } =
            Draft::new(engine, job, rdd, |rdd| computed.contains(&rdd)).await?;
        let recipe = serial::to_bytes(&recipe).map_err(message::malformed::<Recipe>)?;
        sources.inputs.guards_updates =
            engine.settings.visibility_tracking && !accumulators.is_empty();

        let order = Order { rdd: input.node().id, target, inputs: &sources.inputs };
        let task = |&partition| RemoteTask {
            partition,
            preferred: preferred(&input, partition, order.inputs, executors),
        };
        Ok(Launch {
            executors: self.executors.clone(),
            description: message::join(&order, &recipe)?,
            tasks: partitions.iter().map(task).collect(),
            written: written.map(|shuffle| (id, shuffle.outputs().clone())),
            accumulators,
            sources,
            master: engine.blocks.master().clone(),
            job: self.recorder.clone(),
        })
    }

    /// The caches and shuffles beneath the RDDs that tasks `read`, and the RDDs that they may compute.
    fn survey(&self, read: &[Parent]) -> (Sources, HashSet<u32>) {
        let (mut sources, mut computed) = (Sources::default(), HashSet::new());
        let executors = &**self.executors;
        let mut visit = |rdd: &Parent| {
            let (node, lineage) = (rdd.node(), rdd.node().lineage());
            if let Some(visible) = rdd.visible() {
                let stored = Vec::from_iter(visible.stored(node, executors));
                let is_whole = !stored.contains(&false);
                sources.inputs.caches.insert(node.id, stored);
                sources.caches.insert(node.id, visible);
                sources.tallies.extend(rdd.tally().map(|tally| (node.id, tally)));
                // Only an RDD with an origin can be made without its lineage.
                if is_whole && self.trusts_caches && lineage.origin.is_some() {
                    return false;
                }
            }
            computed.insert(node.id);
            if node.executors().is_none() {
                return false;
            }
            let Some(shuffle) = lineage.shuffle() else { return true };
            let maps = 0..shuffle.input().node().partitions();
            let holders = maps.map(|map| shuffle.outputs().holder(executors, node.id, map));
            sources.inputs.shuffles.insert(node.id, holders.collect());
            sources.shuffles.insert(node.id, shuffle.outputs().clone());
            false
        };
        for rdd in read {
            ancestry(rdd, &mut visit);
        }
        (sources, computed)
    }
}
