//! Actions that bring records to the driver.

use std::borrow::Cow;

use super::{Plain, Unbuilt};
use crate::run::Attempt;
use crate::sink::{Flow, Stop, until_enough};
use crate::{Job, Portable, Rdd};

/// How many times more partitions `take` tries after those that gave too few, as in Spark.
const SCALE_UP: usize = 4;

impl<T: Portable> Rdd<T> {
    /// Every record, in order.
    #[track_caller]
    pub fn collect(&self) -> Job<Vec<T>> {
        self.collect_partitions().map(|partitions| {
            let total: usize = partitions.iter().map(Vec::len).sum();
            let mut partitions = partitions.into_iter();
            let mut records = partitions.next().unwrap_or_default();
            records.reserve_exact(total - records.len());
            partitions.for_each(|partition| records.extend(partition));
            records
        })
    }

    /// The records of each partition.
    #[track_caller]
    pub fn collect_partitions(&self) -> Job<Vec<Vec<T>>> {
        self.each_partition("collect", Unbuilt::Executors(Plain::Take), usize::MAX, Self::take_task)
    }

    /// The first `count` records. It computes one partition, and then more only as it needs them.
    #[track_caller]
    pub fn take(&self, count: usize) -> Job<Vec<T>> {
        let unbuilt = Unbuilt::Executors(Plain::Take);
        self.action("take", unbuilt, Self::take_task, move |tasks| async move {
            let (mut records, mut tried) = (Vec::new(), 0);
            let partitions = tasks.rdd.node().partitions();
            while records.len() < count && tried < partitions {
                let next = tried..partitions.min((tried * SCALE_UP).max(1));
                tried = next.end;
                let wanted = count - records.len();
                records.extend(tasks.run(next, wanted).await?.into_iter().flatten().take(wanted));
            }
            Ok(records)
        })
    }

    /// The first record, if there is one.
    #[track_caller]
    pub fn first(&self) -> Job<Option<T>> {
        self.take(1).map(|mut records| records.pop())
    }

    pub(crate) fn collect_partition(&self, attempt: &Attempt, partition: usize) -> Flow<Vec<T>> {
        self.take_task(attempt, partition, &usize::MAX)
    }

    pub(super) fn take_task(
        &self,
        attempt: &Attempt,
        partition: usize,
        &count: &usize,
    ) -> Flow<Vec<T>> {
        let mut records = Vec::new();
        let mut gather = attempt.each(|record: Cow<T>| {
            records.push(record.into_owned());
            if records.len() < count { Ok(()) } else { Err(Stop::Enough) }
        });
        until_enough(self.read(attempt, partition, &mut gather))?;
        Ok(records)
    }
}
