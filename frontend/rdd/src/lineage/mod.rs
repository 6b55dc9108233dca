//! The graph of RDDs, without their record types.
//!
//! A lineage may be tens of thousands of steps deep. So walks over it keep their own stack, a task
//! is given a stack as deep as its stage, and a drop grows the stack when it runs low.

mod describe;
mod node;
mod persisted;

use std::any::Any;
use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use crate::builder::Origin;
use crate::partitioner::Scheme;
use crate::shuffle::MapSide;
use crate::source::TextFiles;
use crate::store::{Tally, Visible};
use crate::{Rdd, Record, Result, StorageLevel};
pub use describe::RddInfo;
pub(crate) use node::{Maker, Node};
pub(crate) use persisted::Persisted;
pub use persisted::PersistedRdd;

pub(crate) trait AnyRdd: Any + Send + Sync {
    fn node(&self) -> &Node;
    fn level(&self) -> StorageLevel;
    /// `None` unless it is persisted.
    fn visible(&self) -> Option<Arc<Visible>>;
    /// Likewise.
    fn tally(&self) -> Option<Arc<Tally>>;
}

pub(crate) type Parent = Arc<dyn AnyRdd>;

/// What an RDD is made from.
#[derive(Clone)]
pub(crate) struct Lineage {
    pub operation: &'static str,
    pub parents: Vec<Parent>,
    pub layout: Layout,
    /// How its keys are placed, if that is known.
    pub scheme: Option<Scheme>,
    /// Why it cannot run. Making an RDD never fails, so its first job reports this.
    pub flaw: Option<String>,
    /// How another context can make it.
    pub origin: Option<Origin>,
}

/// How an RDD's partitions follow from its parents'.
#[derive(Clone)]
pub(crate) enum Layout {
    Fixed(usize),
    /// One for each split, once the files are listed.
    Listed(Arc<TextFiles>),
    /// One for each of the first parent's.
    Same,
    /// The parents' partitions, one after another.
    Concatenated,
    /// Runs of the first parent's, this many at most.
    Coalesced(usize),
    /// This many, read from the output of a stage over the parents.
    Shuffled(usize, Arc<dyn MapSide>),
}

impl Lineage {
    pub fn new(operation: &'static str, layout: Layout, parents: Vec<Parent>) -> Self {
        Self { operation, parents, layout, scheme: None, flaw: None, origin: None }
    }

    /// A step that works on each partition of `parent`, and may change the keys.
    pub fn narrow<T: Record>(operation: &'static str, parent: &Rdd<T>) -> Self {
        Self::new(operation, Layout::Same, vec![parent.erased()])
    }

    /// A step that leaves each key of `parent` in its partition.
    pub fn keeping_keys<T: Record>(operation: &'static str, parent: &Rdd<T>) -> Self {
        Self::narrow(operation, parent).placed(parent.node().scheme())
    }

    pub fn placed(mut self, scheme: Option<Scheme>) -> Self {
        self.scheme = scheme;
        self
    }

    pub fn with(mut self, origin: Origin) -> Self {
        self.origin = Some(origin);
        self
    }

    pub fn also_reading<T: Record>(mut self, parent: &Rdd<T>) -> Self {
        self.parents.push(parent.erased());
        self
    }

    pub fn requiring(mut self, holds: bool, flaw: impl FnOnce() -> String) -> Self {
        if !holds {
            self.flaw.get_or_insert_with(flaw);
        }
        self
    }

    pub fn has_custom_scheme(&self) -> bool {
        self.scheme.as_ref().is_some_and(|scheme| scheme.hash_partitions().is_none())
    }

    pub fn shuffle(&self) -> Option<&Arc<dyn MapSide>> {
        match &self.layout {
            Layout::Shuffled(_, map_side) => Some(map_side),
            _ => None,
        }
    }

    /// The count of partitions, given that of each parent and of any files.
    fn partitions(&self, of_parent: impl Fn(&Node) -> usize, splits: usize) -> usize {
        let mut counts = self.parents.iter().map(|parent| of_parent(parent.node()));
        match self.layout {
            Layout::Fixed(count) | Layout::Shuffled(count, _) => count,
            Layout::Listed(_) => splits,
            Layout::Same => counts.next().unwrap_or(0),
            Layout::Concatenated => counts.fold(0, usize::saturating_add),
            Layout::Coalesced(most) => counts.next().unwrap_or(0).min(most),
        }
    }
}

impl Drop for Lineage {
    fn drop(&mut self) {
        let layout = mem::replace(&mut self.layout, Layout::Same);
        let ancestors = (layout, self.origin.take(), mem::take(&mut self.parents));
        stacker::maybe_grow(128 << 10, 4 << 20, || drop(ancestors));
    }
}

/// `last` and its ancestors, each once and after its parents. The walk goes no further than an RDD
/// for which `needs_parents` is false.
pub(crate) fn ancestry(
    last: &Parent,
    mut needs_parents: impl FnMut(&Parent) -> bool,
) -> Vec<Parent> {
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    let mut waiting = vec![last.clone()];
    while let Some(rdd) = waiting.pop() {
        if seen.insert(rdd.node().id) {
            if needs_parents(&rdd) {
                waiting.extend(rdd.node().lineage().parents.iter().cloned());
            }
            found.push(rdd);
        }
    }
    // An RDD is given its id after its parents.
    found.sort_unstable_by_key(|rdd| rdd.node().id);
    found
}

/// Lists the files beneath `last`, and so learns how many partitions each RDD has.
pub(crate) async fn resolve(last: &Parent) -> Result<()> {
    // Beneath a flaw there may be another context's RDDs, whose ids would be taken for ours.
    let needs_parents = |node: &Node| !node.is_resolved() && node.lineage().flaw.is_none();
    for rdd in ancestry(last, |rdd| needs_parents(rdd.node())) {
        rdd.node().resolve().await?;
    }
    Ok(())
}
