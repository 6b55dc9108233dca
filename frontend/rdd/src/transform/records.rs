//! Steps that take one record at a time.

use std::borrow::Cow;

use charcloth_storage_core::BoxError;

use crate::lineage::Lineage;
use crate::sink::{Flow, Halt, Sink};
use crate::{Output, Rdd, RddError, Record};

impl<T: Record> Rdd<T> {
    /// Makes a record from each record.
    #[track_caller]
    pub fn map<U: Record>(&self, f: impl Fn(&T) -> U + Send + Sync + 'static) -> Rdd<U> {
        self.step(Lineage::narrow("map", self), move |record, sink| sink.give(f(&record)))
    }

    /// Like [`map`](Self::map). An error fails the task.
    #[track_caller]
    pub fn try_map<U: Record, E: Into<BoxError>>(
        &self,
        f: impl Fn(&T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.step(Lineage::narrow("try_map", self), move |record, sink| {
            sink.give(f(&record).map_err(RddError::user)?)
        })
    }

    /// Keeps the records for which `keep` is true.
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.step(Lineage::keeping_keys("filter", self), move |record, sink| {
            if keep(&record) { sink.push(record) } else { Ok(()) }
        })
    }

    /// Like [`filter`](Self::filter). An error fails the task.
    #[track_caller]
    pub fn try_filter<E: Into<BoxError>>(
        &self,
        keep: impl Fn(&T) -> Result<bool, E> + Send + Sync + 'static,
    ) -> Self {
        self.step(Lineage::keeping_keys("try_filter", self), move |record, sink| {
            if keep(&record).map_err(RddError::user)? { sink.push(record) } else { Ok(()) }
        })
    }

    /// Makes a record from each record for which `f` gives one.
    #[track_caller]
    pub fn filter_map<U: Record>(
        &self,
        f: impl Fn(&T) -> Option<U> + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.step(Lineage::narrow("filter_map", self), move |record, sink| {
            f(&record).map_or(Ok(()), |made| sink.give(made))
        })
    }

    /// Makes any number of records from each. `f` pushes them, so they may come from an iterator
    /// that borrows the record.
    #[track_caller]
    pub fn flat_map<U: Record>(
        &self,
        f: impl Fn(&T, &mut Output<U>) + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.step(Lineage::narrow("flat_map", self), move |record, sink| {
            let halt = Halt::default();
            f(&record, &mut Output::new(sink, &halt));
            halt.into_flow()
        })
    }

    /// Like [`flat_map`](Self::flat_map). An error fails the task.
    #[track_caller]
    pub fn try_flat_map<U: Record, E: Into<BoxError>>(
        &self,
        f: impl Fn(&T, &mut Output<U>) -> Result<(), E> + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.step(Lineage::narrow("try_flat_map", self), move |record, sink| {
            let halt = Halt::default();
            let outcome = f(&record, &mut Output::new(sink, &halt));
            halt.into_flow()?;
            Ok(outcome.map_err(RddError::user)?)
        })
    }

    /// Pairs each record with a key.
    #[track_caller]
    pub fn key_by<K: Record>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Rdd<(K, T)> {
        self.step(Lineage::narrow("key_by", self), move |record, sink| {
            sink.give((key(&record), record.into_owned()))
        })
    }

    #[track_caller]
    pub(crate) fn step<U: Record>(
        &self,
        lineage: Lineage,
        f: impl Fn(Cow<T>, &mut dyn Sink<U>) -> Flow + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.derive(lineage, move |parent, attempt, partition, sink| {
            parent.read(
                attempt,
                partition,
                &mut attempt.each(
                    #[inline(always)]
                    |record| f(record, sink),
                ),
            )
        })
    }
}
