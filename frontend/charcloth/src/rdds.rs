//! A context's RDDs, broadcasts and accumulators.

use std::ops::Range;
use std::sync::Arc;

use futures::Stream;

use crate::broadcast::BroadcastValue;
use crate::rdd::{Accumulate, Portable, Product, RddContext, Recipe, Record, Result, Storable};
use crate::storage::BoxError;
use crate::{Accumulator, Broadcast, Context, Job, Rdd};

impl Context {
    /// Cuts records into `partitions` runs of nearly equal length.
    #[track_caller]
    pub fn parallelize<T: Record>(
        &self,
        records: impl IntoIterator<Item = T>,
        partitions: usize,
    ) -> Rdd<T> {
        self.0.rdds.parallelize(records, partitions)
    }

    /// The numbers of a range, in `partitions` runs of nearly equal length.
    #[track_caller]
    pub fn range(&self, range: Range<i64>, partitions: usize) -> Rdd<i64> {
        self.0.rdds.range(range, partitions)
    }

    /// The lines of a file, a folder or a glob: local, or in a store that the session has.
    #[track_caller]
    pub fn text_file(&self, path: impl Into<String>) -> Rdd<String> {
        self.0.rdds.text_file(path)
    }

    /// Reads a stream to its end, into blocks that are the RDD's partitions.
    #[track_caller]
    pub fn receive<T: Storable>(
        &self,
        records: impl Stream<Item = T>,
    ) -> impl Future<Output = Result<Rdd<T>>> {
        self.0.rdds.receive(records)
    }

    /// Like [`receive`](Self::receive), and stops at the stream's first error.
    #[track_caller]
    pub fn try_receive<T: Storable, E: Into<BoxError>>(
        &self,
        records: impl Stream<Item = Result<T, E>>,
    ) -> impl Future<Output = Result<Rdd<T>>> {
        self.0.rdds.try_receive(records)
    }

    /// Stores a value for tasks to share, and cuts it into pieces for other nodes to fetch.
    pub async fn broadcast<T: BroadcastValue>(&self, value: T) -> Result<Broadcast<T>> {
        self.0.rdds.broadcast(value).await
    }

    /// Like [`broadcast`](Self::broadcast), for a value that the caller keeps too.
    pub async fn broadcast_shared<T: BroadcastValue>(&self, value: Arc<T>) -> Result<Broadcast<T>> {
        self.0.rdds.broadcast_shared(value).await
    }

    /// Like [`broadcast`](Self::broadcast), but this context keeps only the pieces.
    pub async fn broadcast_serialized_only<T: BroadcastValue>(
        &self,
        value: T,
    ) -> Result<Broadcast<T>> {
        self.0.rdds.broadcast_serialized_only(value).await
    }

    /// Makes an accumulator that starts at `initial`.
    pub fn accumulator<A: Accumulate>(&self, initial: A) -> Accumulator<A> {
        self.0.rdds.accumulator(initial)
    }

    /// How many partitions are taken to fill the cores: `spark.default.parallelism`.
    pub fn default_parallelism(&self) -> usize {
        self.0.rdds.default_parallelism()
    }

    /// Calls a builder. If it is [registered](crate::ContextBuilder::register), what it returns
    /// can be part of a [`Recipe`].
    pub fn call<F, A, P>(&self, builder: F, argument: A) -> P
    where
        F: Fn(&Self, A) -> P + 'static,
        A: Portable,
        P: Product,
    {
        self.0.builders.call(self, builder, argument)
    }

    /// Makes the job of a context that this one has [joined](crate::ContextBuilder::join).
    pub async fn rebuild<R: 'static>(&self, recipe: &Recipe) -> Result<Job<R>> {
        self.0.builders.rebuild(self, recipe).await
    }
}

impl AsRef<RddContext> for Context {
    fn as_ref(&self) -> &RddContext {
        &self.0.rdds
    }
}
