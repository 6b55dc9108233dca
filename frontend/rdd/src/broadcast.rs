//! Broadcast variables that go when their last handle does.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use charcloth_broadcast::{BroadcastDescriptor, BroadcastValue};
use charcloth_cleaner::{Cleaned, Reference};
use futures::TryFutureExt;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::builder::scope;
use crate::lineage::Lineage;
use crate::run::locals;
use crate::{Rdd, RddContext, Record, Result};

/// A value that each node fetches once, for all of its tasks. It derefs to the handle that has
/// `unpersist` and `destroy`, and its blocks go when its last clone is dropped.
pub struct Broadcast<T>(Arc<Handle<T>>);

struct Handle<T> {
    shared: charcloth_broadcast::Broadcast<T>,
    /// `None` where the handle was rebuilt, because the driver's frees the blocks.
    _reference: Option<Reference>,
}

impl RddContext {
    /// Stores a value, and cuts it into pieces for other nodes to fetch.
    pub async fn broadcast<T: BroadcastValue>(&self, value: T) -> Result<Broadcast<T>> {
        self.broadcast_shared(Arc::new(value)).await
    }

    /// Like [`broadcast`](Self::broadcast), for a value that the caller keeps too.
    pub async fn broadcast_shared<T: BroadcastValue>(&self, value: Arc<T>) -> Result<Broadcast<T>> {
        Ok(self.track(self.0.broadcasts.broadcast(value).await?))
    }

    /// Like [`broadcast`](Self::broadcast), but the driver keeps only the pieces.
    pub async fn broadcast_serialized_only<T: BroadcastValue>(
        &self,
        value: T,
    ) -> Result<Broadcast<T>> {
        Ok(self.track(self.0.broadcasts.broadcast_serialized_only(Arc::new(value)).await?))
    }

    fn track<T: BroadcastValue>(&self, shared: charcloth_broadcast::Broadcast<T>) -> Broadcast<T> {
        let cleanup = shared.removal().err_into();
        let reference = self.cleaner().register(Cleaned::Broadcast(shared.id()), cleanup);
        Broadcast(Arc::new(Handle { shared, _reference: Some(reference) }))
    }
}

/// A broadcast's value, which stays in memory while this is held.
#[derive(Debug)]
#[expect(clippy::redundant_allocation, reason = "cores do not contend for a task's own count")]
pub struct BroadcastRef<T>(Arc<Arc<T>>);

impl<T> Deref for BroadcastRef<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: BroadcastValue> Broadcast<T> {
    /// The value, fetched if this node lacks it. A task keeps it until it ends, so a closure may
    /// ask for each record.
    pub fn value(&self) -> Result<BroadcastRef<T>> {
        let kept = locals::with(|locals| {
            let mut kept = locals.broadcasts.iter().filter_map(|kept| kept.downcast_ref());
            let ours =
                kept.find(|(handle, _): &&(Self, BroadcastRef<T>)| Arc::ptr_eq(&handle.0, &self.0));
            ours.map(|(_, value)| BroadcastRef(value.0.clone()))
        });
        if let Some(value) = kept.flatten() {
            return Ok(value);
        }
        let value = Arc::new(self.0.shared.value()?);
        locals::with(|locals| {
            locals.broadcasts.push(Box::new((self.clone(), BroadcastRef(value.clone()))))
        });
        Ok(BroadcastRef(value))
    }
}

impl<T: Record> Rdd<T> {
    /// Like [`map`](Self::map), with a broadcast's value, whose errors fail the task.
    #[track_caller]
    pub fn map_with<B: BroadcastValue, U: Record>(
        &self,
        broadcast: &Broadcast<B>,
        f: impl Fn(&B, &T) -> U + Send + Sync + 'static,
    ) -> Rdd<U> {
        let broadcast = broadcast.clone();
        self.derive(Lineage::narrow("map_with", self), move |parent, attempt, partition, sink| {
            let value = &*broadcast.value()?;
            let mut map = attempt.each(|record: Cow<T>| sink.give(f(value, &record)));
            parent.read(attempt, partition, &mut map)
        })
    }
}

impl<T> Deref for Broadcast<T> {
    type Target = charcloth_broadcast::Broadcast<T>;

    fn deref(&self) -> &Self::Target {
        &self.0.shared
    }
}

impl<T> Clone for Broadcast<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: BroadcastValue> fmt::Debug for Broadcast<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.shared.fmt(f)
    }
}

impl<T: BroadcastValue> Serialize for Broadcast<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let descriptor = self.descriptor().map_err(|error| scope::refuse(error.to_string()));
        descriptor.map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de, T: BroadcastValue> Deserialize<'de> for Broadcast<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let descriptor = BroadcastDescriptor::deserialize(deserializer)?;
        let context = scope::rebuilding_context().map_err(de::Error::custom)?;
        let shared = context.0.broadcasts.attach(descriptor);
        Ok(Self(Arc::new(Handle { shared, _reference: None })))
    }
}
