//! Steps that take a whole partition.

use std::borrow::Cow;
use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::vec;

use charcloth_storage_core::BoxError;

use crate::lineage::Lineage;
use crate::run::Attempt;
use crate::sink::{Flow, Halt, Stop, until_enough};
use crate::{Output, Rdd, RddError, Record};

/// One partition's records, which are computed as they are taken.
///
/// Its methods stream. A `for` loop over it first gathers the whole partition in memory.
pub struct Partition<'a, T> {
    rdd: &'a Rdd<T>,
    attempt: &'a Attempt<'a>,
    index: usize,
    /// A failure ends the records early, and fails the task when the closure returns.
    halt: &'a Halt,
}

impl<T: Record> Partition<'_, T> {
    /// Which partition it is, counting from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Lends each record in turn.
    pub fn for_each(self, mut f: impl FnMut(&T)) {
        self.take_while(|record| {
            f(&record);
            true
        });
    }

    /// Lends each record in turn, until `f` fails.
    pub fn try_for_each<E>(self, mut f: impl FnMut(&T) -> Result<(), E>) -> Result<(), E> {
        let mut outcome = Ok(());
        self.take_while(|record| {
            outcome = f(&record);
            outcome.is_ok()
        });
        outcome
    }

    fn take_while(self, mut take: impl FnMut(Cow<T>) -> bool) {
        let mut sink = self.attempt.each(|record| {
            if take(record) && !self.halt.is_raised() { Ok(()) } else { Err(Stop::Enough) }
        });
        self.halt.note(until_enough(self.rdd.read(self.attempt, self.index, &mut sink)));
    }
}

impl<T: Record> IntoIterator for Partition<'_, T> {
    type Item = T;
    type IntoIter = vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        let mut records = Vec::new();
        self.take_while(|record| {
            records.push(record.into_owned());
            true
        });
        records.into_iter()
    }
}

impl<T: Record> Rdd<T> {
    /// Calls `f` once for each partition, which knows its [`index`](Partition::index).
    #[track_caller]
    pub fn map_partitions<U: Record>(
        &self,
        f: impl Fn(Partition<T>, &mut Output<U>) + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.partition_step("map_partitions", move |partition, output| {
            f(partition, output);
            Ok::<_, Infallible>(())
        })
    }

    /// Like [`map_partitions`](Self::map_partitions). An error fails the task.
    #[track_caller]
    pub fn try_map_partitions<U: Record, E: Into<BoxError>>(
        &self,
        f: impl Fn(Partition<T>, &mut Output<U>) -> Result<(), E> + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.partition_step("try_map_partitions", f)
    }

    /// Pairs each record with its place in the whole RDD, counting from 0. The partitions are
    /// counted first, in a stage of their own.
    #[track_caller]
    pub fn zip_with_index(&self) -> Rdd<(T, u64)> {
        let lineage = Lineage::narrow("count_partitions", self);
        let counts = self.shuffle(lineage, 1, |rdd, attempt, partition, output| {
            // Nothing comes after the last partition.
            let is_last = partition + 1 == rdd.node().partitions();
            output.push(0, if is_last { 0 } else { rdd.count_partition(attempt, partition)? })
        });
        let lineage = Lineage::narrow("zip_with_index", self).also_reading(&counts);
        self.derive(lineage, move |parent, attempt, partition, sink| {
            let starts = attempt.once_per_stage(counts.id(), || {
                let counts = counts.collect_partition(attempt, 0)?.into_iter();
                Ok(counts
                    .scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count)))
                    .collect::<Vec<u64>>())
            })?;
            let mut index = starts[partition];
            let mut zip = attempt.each(|record: Cow<T>| {
                index += 1;
                sink.give((record.into_owned(), index - 1))
            });
            parent.read(attempt, partition, &mut zip)
        })
    }

    #[track_caller]
    fn partition_step<U: Record, E: Into<BoxError>>(
        &self,
        operation: &'static str,
        f: impl Fn(Partition<T>, &mut Output<U>) -> Result<(), E> + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.derive(Lineage::narrow(operation, self), move |rdd, attempt, index, sink| -> Flow {
            let halt = Halt::default();
            let partition = Partition { rdd, attempt, index, halt: &halt };
            let output = &mut Output::new(sink, &halt);
            let outcome = catch_unwind(AssertUnwindSafe(|| f(partition, output)));
            // What ended the records early comes before whatever the closure made of that.
            halt.into_flow()?;
            let outcome = outcome.unwrap_or_else(|panic| resume_unwind(panic));
            Ok(outcome.map_err(RddError::user)?)
        })
    }
}
