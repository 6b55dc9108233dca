//! Sorting: a sample chooses each partition's range, a shuffle fills it, and it sorts itself.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use fastrand::Rng;

use crate::lineage::Lineage;
use crate::run::Attempt;
use crate::shuffle::{ByKey, Order, Sorter};
use crate::sink::Flow;
use crate::{Rdd, Storable};

/// As in Spark. More would even the partitions out further.
const SAMPLES_PER_PARTITION: usize = 60;

impl<T: Storable> Rdd<T> {
    /// Sorts by a key, in as many partitions as it has. Records with equal keys keep their order.
    ///
    /// This RDD is computed twice, the first time for a sample, so cache it if that is slow.
    #[track_caller]
    pub fn sort_by<K: Ord>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Self {
        self.sort(ByKey(key))
    }

    /// Like [`sort_by`](Self::sort_by), by a comparison: for floats, or keys that borrow.
    #[track_caller]
    pub fn sort_with(&self, order: impl Fn(&T, &T) -> Ordering + Send + Sync + 'static) -> Self {
        self.sort(order)
    }

    #[track_caller]
    fn sort(&self, order: impl Order<T> + Send + Sync + 'static) -> Self {
        let (partitions, order) = (self.node().width.max(1), Arc::new(order));
        let ranges = if partitions == 1 {
            self.coalesce(1)
        } else {
            self.partition_by_range(partitions, order.clone())
        };
        ranges.derive(Lineage::narrow("sort", &ranges), move |ranges, attempt, partition, sink| {
            let mut sorter = Sorter::new(attempt, &*order);
            let mut gather = attempt.each(|record: Cow<T>| sorter.push(record.into_owned()));
            ranges.read(attempt, partition, &mut gather)?;
            sorter.finish(|record| sink.give(record))
        })
    }

    #[track_caller]
    fn partition_by_range(
        &self,
        partitions: usize,
        order: Arc<impl Order<T> + Send + Sync + 'static>,
    ) -> Self {
        let lineage = Lineage::narrow("sample_for_sort", self);
        let samples = self.shuffle(lineage, 1, move |rdd, attempt, map, output| {
            let size = (SAMPLES_PER_PARTITION * partitions).div_ceil(rdd.node().partitions());
            let (sample, count) = rdd.reservoir(attempt, map, size)?;
            let weight = count as f64 / sample.len() as f64;
            sample.into_iter().try_for_each(|record| output.push(0, (record, weight)))
        });
        let lineage = Lineage::narrow("partition_by_range", self).also_reading(&samples);
        self.shuffle(lineage, partitions, move |rdd, attempt, map, output| {
            let bounds = attempt.once_per_stage(samples.id(), || {
                Ok(bounds(samples.collect_partition(attempt, 0)?, partitions, &*order))
            })?;
            let mut route = attempt.each(|record: Cow<T>| {
                let range = bounds.partition_point(|bound| order.compare(bound, &record).is_lt());
                output.push(range, record.into_owned())
            });
            rdd.read(attempt, map, &mut route)
        })
    }

    /// An even sample of a partition, and the partition's length.
    fn reservoir(&self, attempt: &Attempt, partition: usize, size: usize) -> Flow<(Vec<T>, u64)> {
        let (mut sample, mut count) = (Vec::new(), 0);
        let mut random = Rng::with_seed(partition as u64);
        let mut offer = attempt.each(|record: Cow<T>| {
            count += 1;
            if sample.len() < size {
                sample.push(record.into_owned());
            } else if let Some(slot) = sample.get_mut(random.u64(..count) as usize) {
                *slot = record.into_owned();
            }
            Ok(())
        });
        self.read(attempt, partition, &mut offer)?;
        Ok((sample, count))
    }
}

/// The last record of each range but the last, from samples that each stand for `weight` records.
fn bounds<T>(mut samples: Vec<(T, f64)>, partitions: usize, order: &impl Order<T>) -> Vec<T> {
    samples.sort_by(|a, b| order.compare(&a.0, &b.0));
    let step = samples.iter().map(|(_, weight)| weight).sum::<f64>() / partitions as f64;
    let (mut bounds, mut passed) = (Vec::new(), 0.0);
    for (record, weight) in samples {
        passed += weight;
        if passed >= step * (bounds.len() + 1) as f64 && bounds.len() + 1 < partitions {
            bounds.push(record);
        }
    }
    bounds
}
