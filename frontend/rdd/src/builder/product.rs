//! What a builder returns.

use super::recipe::{Marks, Source, Step};
use super::{Call, Origin};
use crate::lineage::{Lineage, Node};
use crate::partitioner::Scheme;
use crate::{Job, Rdd, RddContext, Result, Storable};

/// What a builder may return: a [`Job`], or an [`Rdd`] whose records can be stored.
pub trait Product: Sized + 'static {
    /// Notes the call that made it.
    #[doc(hidden)]
    fn made_by(self, call: Call) -> Self;

    /// Makes it without its builder, if the step allows.
    #[doc(hidden)]
    fn restore(_context: &RddContext, _step: &Step) -> Option<Self> {
        None
    }

    /// Makes it as the driver has it.
    #[doc(hidden)]
    fn apply(&self, _marks: &Marks) -> Result<()> {
        Ok(())
    }
}

impl<R: 'static> Product for Job<R> {
    fn made_by(mut self, call: Call) -> Self {
        if let Some(plan) = &mut self.plan {
            plan.call = Some(call);
        }
        self
    }
}

impl<T: Storable> Product for Rdd<T> {
    fn made_by(self, call: Call) -> Self {
        // A builder may hand back an RDD of its argument, which has its own origin.
        if call.ids.contains(&self.id()) {
            let mut lineage = Lineage::clone(&self.node().lineage());
            lineage.origin = Some(Origin::Call(call, None));
            self.node().set_lineage(lineage);
        }
        self
    }

    fn restore(context: &RddContext, step: &Step) -> Option<Self> {
        let Source::Checkpoint { files, width, hash_partitions } = step.source.clone() else {
            return None;
        };
        let mut node =
            Node::new(context, files.lineage().placed(hash_partitions.map(Scheme::hash)));
        node.width = width;
        Some(Self::new(node, move |attempt, partition, sink| files.read(attempt, partition, sink)))
    }

    fn apply(&self, marks: &Marks) -> Result<()> {
        self.node().name.write().clone_from(&marks.name);
        if let Some(checkpoint) = &marks.checkpoint {
            self.cut_lineage(checkpoint.clone(), None);
        }
        // Not `unpersist`, which would take the driver's blocks too.
        self.0.cache.write().take();
        self.persist(marks.level).map(drop)
    }
}
