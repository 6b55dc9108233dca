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
use crate::{Rdd, RddContext, RddError, Record, Result};

/// A value that each node fetches once, for all of its tasks. It derefs to the handle that has
/// `value`, `unpersist` and `destroy`, and its blocks go when its last clone is dropped.
pub struct Broadcast<T> {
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
        Broadcast { shared, _reference: Some(reference) }
    }
}

impl<T: Record> Rdd<T> {
    /// Like [`map`](Self::map), with a broadcast's value, which each task looks up only once.
    #[track_caller]
    pub fn map_with<B: BroadcastValue, U: Record>(
        &self,
        broadcast: &Broadcast<B>,
        f: impl Fn(&B, &T) -> U + Send + Sync + 'static,
    ) -> Rdd<U> {
        let broadcast = broadcast.clone();
        self.derive(Lineage::narrow("map_with", self), move |parent, attempt, partition, sink| {
            let value = broadcast.value().map_err(RddError::from)?;
            let mut map = attempt.each(|record: Cow<T>| sink.give(f(&value, &record)));
            parent.read(attempt, partition, &mut map)
        })
    }
}

impl<T> Deref for Broadcast<T> {
    type Target = charcloth_broadcast::Broadcast<T>;

    fn deref(&self) -> &Self::Target {
        &self.shared
    }
}

impl<T: BroadcastValue> Clone for Broadcast<T> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), _reference: self._reference.clone() }
    }
}

impl<T: BroadcastValue> fmt::Debug for Broadcast<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shared.fmt(f)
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
        Ok(Self { shared: context.0.broadcasts.attach(descriptor), _reference: None })
    }
}
