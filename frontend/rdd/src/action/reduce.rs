//! Actions that sum records up. The partitions' results are merged in order, on the driver.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::Arc;

use charcloth_storage_core::BoxError;

use super::{Plain, Unbuilt};
use crate::run::Attempt;
use crate::sink::{Flow, Tally};
use crate::{Job, Portable, Rdd, RddError, Record};

impl<T: Record> Rdd<T> {
    /// How many records there are.
    #[track_caller]
    pub fn count(&self) -> Job<u64> {
        let counts =
            self.each_partition("count", Unbuilt::Executors(Plain::Count), (), Self::count_task);
        counts.map(|counts| counts.iter().sum())
    }

    /// Folds each partition into a copy of `zero` with `add`, and merges the results into another.
    #[track_caller]
    pub fn aggregate<A: Portable>(
        &self,
        zero: A,
        add: impl Fn(&mut A, &T) + Send + Sync + 'static,
        merge: impl Fn(&mut A, &A) + Send + 'static,
    ) -> Job<A> {
        let mut total = zero.clone();
        let sums = self.each_partition(
            "aggregate",
            Unbuilt::Nowhere,
            (),
            move |rdd, attempt, partition, ()| {
                let mut sum = zero.clone();
                let mut gather = attempt.each(|record: Cow<T>| {
                    add(&mut sum, &record);
                    Ok(())
                });
                rdd.read(attempt, partition, &mut gather)?;
                Ok(sum)
            },
        );
        sums.map(move |sums| {
            sums.iter().for_each(|sum| merge(&mut total, sum));
            total
        })
    }

    /// Calls `f` on each record, in the tasks. A task that is retried calls it again.
    #[track_caller]
    pub fn for_each(&self, f: impl Fn(&T) + Send + Sync + 'static) -> Job<()> {
        self.try_for_each(move |record| {
            f(record);
            Ok::<_, Infallible>(())
        })
    }

    /// Like [`for_each`](Self::for_each). An error fails the task.
    #[track_caller]
    pub fn try_for_each<E: Into<BoxError>>(
        &self,
        f: impl Fn(&T) -> Result<(), E> + Send + Sync + 'static,
    ) -> Job<()> {
        let job = self.each_partition(
            "for_each",
            Unbuilt::Nowhere,
            (),
            move |rdd, attempt, partition, ()| {
                let mut call =
                    attempt.each(|record: Cow<T>| Ok(f(&record).map_err(RddError::user)?));
                rdd.read(attempt, partition, &mut call)
            },
        );
        job.map(drop)
    }

    pub(super) fn count_task(&self, attempt: &Attempt, partition: usize, (): &()) -> Flow<u64> {
        self.count_partition(attempt, partition)
    }

    pub(crate) fn count_partition(&self, attempt: &Attempt, partition: usize) -> Flow<u64> {
        let mut tally = Tally(attempt, 0);
        self.read(attempt, partition, &mut tally)?;
        Ok(tally.1)
    }
}

impl<T: Portable> Rdd<T> {
    /// Reduces the records with `f`, which must be associative. `None` if there are none.
    #[track_caller]
    pub fn reduce(&self, f: impl Fn(&T, &T) -> T + Send + Sync + 'static) -> Job<Option<T>> {
        let f = Arc::new(f);
        let add = move |sum: &mut Option<T>, record: &T| match sum {
            Some(sum) => *sum = f(sum, record),
            None => *sum = Some(record.clone()),
        };
        self.aggregate(None, add.clone(), move |sum, other| {
            other.iter().for_each(|other| add(sum, other))
        })
    }

    /// Like [`reduce`](Self::reduce), from `zero` in each partition and again between them.
    #[track_caller]
    pub fn fold(&self, zero: T, f: impl Fn(&T, &T) -> T + Send + Sync + 'static) -> Job<T> {
        let f = Arc::new(f);
        let add = move |sum: &mut T, record: &T| *sum = f(sum, record);
        self.aggregate(zero, add.clone(), add)
    }
}
