//! Where a task had best run.

use std::collections::HashSet;

use charcloth_storage_core::BlockManagerId;

use super::{Executors, Inputs};
use crate::lineage::{Layout, Parent};
use crate::source::share;

/// The holders of the nearest cached partition that a task reads through narrow steps.
pub(super) fn preferred(
    last: &Parent,
    partition: usize,
    inputs: &Inputs,
    executors: &dyn Executors,
) -> Vec<BlockManagerId> {
    if !inputs.caches.values().any(|stored| stored.contains(&true)) {
        return Vec::new();
    }
    let (mut waiting, mut seen) = (vec![(last.clone(), partition)], HashSet::new());
    while let Some((rdd, partition)) = waiting.pop() {
        let node = rdd.node();
        if inputs.is_visible(node.id, partition) {
            let mut holders = executors.holders(&node.block(partition));
            holders.retain(|holder| holder != node.engine().blocks.id());
            return holders;
        }
        if seen.insert((node.id, partition)) {
            waiting.extend(sources(&rdd, partition).into_iter().rev());
        }
    }
    Vec::new()
}

/// The parents' partitions that one partition is computed from, in the same task.
fn sources(rdd: &Parent, partition: usize) -> Vec<(Parent, usize)> {
    let lineage = rdd.node().lineage();
    let parents = lineage.parents.iter().map(|parent| (parent, parent.node().partitions()));
    let mut start = 0;
    let mut partitions = |count: usize| match lineage.layout {
        Layout::Fixed(_) | Layout::Listed(_) | Layout::Shuffled(..) => 0..0,
        Layout::Same => partition..count.min(partition + 1),
        Layout::Concatenated => {
            let within = partition.checked_sub(start);
            start += count;
            within.map_or(0..0, |within| within..count.min(within + 1))
        }
        Layout::Coalesced(_) => {
            let run = share(count as u64, partition, rdd.node().partitions());
            run.start as usize..run.end as usize
        }
    };
    parents.flat_map(|(parent, count)| partitions(count).map(|at| (parent.clone(), at))).collect()
}
