//! Steps on pairs that need no shuffle.

use std::borrow::Cow;

use charcloth_storage_core::BoxError;

use crate::lineage::Lineage;
use crate::{Rdd, RddError, Record};

#[inline]
pub(crate) fn key_and_value<K: Clone, V: Clone>(pair: Cow<'_, (K, V)>) -> (Cow<'_, K>, Cow<'_, V>) {
    match pair {
        Cow::Borrowed((key, value)) => (Cow::Borrowed(key), Cow::Borrowed(value)),
        Cow::Owned((key, value)) => (Cow::Owned(key), Cow::Owned(value)),
    }
}

impl<K: Record, V: Record> Rdd<(K, V)> {
    /// The first of each pair.
    #[track_caller]
    pub fn keys(&self) -> Rdd<K> {
        self.step(Lineage::narrow("keys", self), |pair, sink| sink.push(key_and_value(pair).0))
    }

    /// The second of each pair.
    #[track_caller]
    pub fn values(&self) -> Rdd<V> {
        self.step(Lineage::narrow("values", self), |pair, sink| sink.push(key_and_value(pair).1))
    }

    /// Makes a value from each value, and keeps the keys and their partitioner.
    #[track_caller]
    pub fn map_values<W: Record>(
        &self,
        f: impl Fn(&V) -> W + Send + Sync + 'static,
    ) -> Rdd<(K, W)> {
        self.step(Lineage::keeping_keys("map_values", self), move |pair, sink| {
            let (key, value) = key_and_value(pair);
            sink.give((key.into_owned(), f(&value)))
        })
    }

    /// Like [`map_values`](Self::map_values). An error fails the task.
    #[track_caller]
    pub fn try_map_values<W: Record, E: Into<BoxError>>(
        &self,
        f: impl Fn(&V) -> Result<W, E> + Send + Sync + 'static,
    ) -> Rdd<(K, W)> {
        self.step(Lineage::keeping_keys("try_map_values", self), move |pair, sink| {
            let (key, value) = key_and_value(pair);
            sink.give((key.into_owned(), f(&value).map_err(RddError::user)?))
        })
    }
}
