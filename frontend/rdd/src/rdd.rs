//! The typed handle of an RDD.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

use crate::lineage::{AnyRdd, Lineage, Node, Parent};
use crate::run::Attempt;
use crate::sink::{Flow, Sink};
use crate::store::{Cache, Tally, Visible};
use crate::{Job, RddContext, Record};

/// A lazy, immutable collection in partitions, which knows how to compute each of them.
///
/// A clone is another handle to the same RDD. Its blocks are freed when the last handle, and the
/// last RDD that is built on it, is dropped.
#[must_use = "an RDD does nothing until an action is run on it"]
pub struct Rdd<T>(pub(crate) Arc<Typed<T>>);

/// Pushes one partition's records into a sink, in the same order every time.
pub(crate) type Compute<T> = dyn Fn(&Attempt, usize, &mut dyn Sink<T>) -> Flow + Send + Sync;

type Pull<T> = fn(&Rdd<T>, &Attempt, usize, &mut dyn Sink<T>) -> Flow;

pub(crate) struct Typed<T> {
    // Before `node`, so that the lineage is the last to hold the parents, and frees them safely.
    pub compute: RwLock<Arc<Compute<T>>>,
    pub cache: RwLock<Option<Arc<Cache<T>>>>,
    /// How the driver's own tasks read it, if it is the executors that compute it.
    pub pull: OnceLock<Pull<T>>,
    pub node: Node,
}

impl<T: Record> AnyRdd for Typed<T> {
    fn node(&self) -> &Node {
        &self.node
    }

    fn level(&self) -> crate::StorageLevel {
        self.cache.read().as_ref().map_or(crate::StorageLevel::NONE, |cache| cache.level)
    }

    fn visible(&self) -> Option<Arc<Visible>> {
        self.cache.read().as_ref().map(|cache| cache.visible.clone())
    }

    fn tally(&self) -> Option<Arc<Tally>> {
        self.cache.read().as_ref().map(|cache| cache.tally.clone())
    }
}

impl<T: Record> Rdd<T> {
    pub(crate) fn new(
        node: Node,
        compute: impl Fn(&Attempt, usize, &mut dyn Sink<T>) -> Flow + Send + Sync + 'static,
    ) -> Self {
        let compute: Arc<Compute<T>> = Arc::new(compute);
        let node = node.holding::<T>();
        let (cache, pull) = Default::default();
        Self(Arc::new(Typed { compute: RwLock::new(compute), cache, pull, node }))
    }

    /// An RDD whose `compute` is given this one to read.
    #[track_caller]
    pub(crate) fn derive<U: Record>(
        &self,
        lineage: Lineage,
        compute: impl Fn(&Self, &Attempt, usize, &mut dyn Sink<U>) -> Flow + Send + Sync + 'static,
    ) -> Rdd<U> {
        let parent = self.clone();
        Rdd::new(Node::new(self.context(), lineage), move |attempt, partition, sink| {
            compute(&parent, attempt, partition, sink)
        })
    }

    /// The number in its blocks' names.
    pub fn id(&self) -> u32 {
        self.node().id
    }

    /// The context that runs its jobs.
    pub fn context(&self) -> &RddContext {
        &self.node().context
    }

    /// The name that it was given, or the path that it reads.
    pub fn name(&self) -> Option<String> {
        self.node().name.read().clone()
    }

    /// Names it, for messages and [`to_debug_string`](Self::to_debug_string).
    pub fn named(&self, name: impl Into<String>) -> Self {
        *self.node().name.write() = Some(name.into());
        self.clone()
    }

    /// Counts its partitions. That lists its files, if no job has, and runs no task.
    #[track_caller]
    pub fn num_partitions(&self) -> Job<usize> {
        self.job(|rdd| async move { Ok(rdd.node().partitions()) })
    }

    /// Pushes a partition into `sink`, through the cache if it has one.
    pub(crate) fn read(&self, attempt: &Attempt, partition: usize, sink: &mut dyn Sink<T>) -> Flow {
        if let Some(pull) = self.0.pull.get() {
            return pull(self, attempt, partition, sink);
        }
        let cache = self.0.cache.read().clone();
        match cache {
            Some(cache) => (cache.read)(self, &cache, attempt, partition, sink),
            None => self.compute(attempt, partition, sink),
        }
    }

    pub(crate) fn compute(
        &self,
        attempt: &Attempt,
        partition: usize,
        sink: &mut dyn Sink<T>,
    ) -> Flow {
        let compute = self.0.compute.read().clone();
        // The frames on the way down may be of any size, so each step looks at what is left.
        attempt.with_stack(0, || compute(attempt, partition, sink))
    }

    pub(crate) fn node(&self) -> &Node {
        &self.0.node
    }

    pub(crate) fn erased(&self) -> Parent {
        self.0.clone()
    }

    pub(crate) fn downcast(rdd: Parent) -> Option<Self> {
        (rdd as Arc<dyn Any + Send + Sync>).downcast().ok().map(Self)
    }
}

impl<T> Clone for Rdd<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Rdd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.node.fmt(f)
    }
}
