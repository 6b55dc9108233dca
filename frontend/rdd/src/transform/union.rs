//! Steps that rearrange whole partitions, without a shuffle.

use crate::lineage::{Layout, Lineage, Node};
use crate::source::share;
use crate::{Rdd, Record, StorageLevel};

impl<T: Record> Rdd<T> {
    /// This RDD's partitions, then those of `other`. If both have the same partitioner, their
    /// partitions are paired instead, and it is kept.
    #[track_caller]
    pub fn union(&self, other: &Self) -> Self {
        let (scheme, second) = (self.node().scheme(), other.clone());
        if scheme.is_some() && scheme == other.node().scheme() {
            let lineage = Lineage::keeping_keys("union", self).also_reading(other);
            return self.derive(lineage, move |first, attempt, partition, sink| {
                first.read(attempt, partition, sink)?;
                second.read(attempt, partition, sink)
            });
        }
        let lineage =
            Lineage::new("union", Layout::Concatenated, vec![self.erased(), other.erased()]);
        let (node, first) = (Node::new(self.context(), lineage), self.clone());
        let id = node.id;
        Rdd::new(node, move |attempt, partition, sink| {
            let parts =
                attempt.once_per_stage(id, || Ok(parts(vec![second.clone(), first.clone()])))?;
            let (start, part) = &parts[parts.partition_point(|(start, _)| *start <= partition) - 1];
            attempt.with_stack(part.node().stack, || part.read(attempt, partition - start, sink))
        })
    }

    /// Joins neighbouring partitions, so that there are `partitions` at most.
    #[track_caller]
    pub fn coalesce(&self, partitions: usize) -> Self {
        let lineage = Lineage::new("coalesce", Layout::Coalesced(partitions), vec![self.erased()]);
        self.derive(lineage, move |parent, attempt, partition, sink| {
            let count = parent.node().partitions();
            share(count as u64, partition, partitions.min(count))
                .try_for_each(|index| parent.read(attempt, index as usize, sink))
        })
    }
}

/// The operands of nested unions, which wait last first, each with its first partition. A loop
/// that adds to a union would otherwise have every task walk the whole chain.
fn parts<T: Record>(mut waiting: Vec<Rdd<T>>) -> Vec<(usize, Rdd<T>)> {
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(rdd) = waiting.pop() {
        let (lineage, partitions) = (rdd.node().lineage(), rdd.node().partitions());
        if partitions == 0 {
            continue;
        }
        if matches!(lineage.layout, Layout::Concatenated)
            && rdd.storage_level() == StorageLevel::NONE
        {
            waiting.extend(lineage.parents.iter().rev().cloned().filter_map(Rdd::downcast));
        } else {
            parts.push((start, rdd));
            start += partitions;
        }
    }
    parts
}
