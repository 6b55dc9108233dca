//! RDDs of records that the driver has, or can count to.

use std::ops::Range;
use std::sync::Arc;

use super::share;
use crate::builder::Origin;
use crate::lineage::{Layout, Lineage, Node};
use crate::{Rdd, RddContext, Record};

impl RddContext {
    /// Cuts records into `partitions` runs of nearly equal length.
    #[track_caller]
    pub fn parallelize<T: Record>(
        &self,
        records: impl IntoIterator<Item = T>,
        partitions: usize,
    ) -> Rdd<T> {
        let records: Vec<T> = records.into_iter().collect();
        let lineage = source("parallelize", partitions).with(Origin::Driver(Arc::default()));
        Rdd::new(Node::new(self, lineage), move |_, partition, sink| {
            let Range { start, end } = share(records.len() as u64, partition, partitions);
            sink.lend_all(&records[start as usize..end as usize])
        })
    }

    /// The numbers of a range, in `partitions` runs of nearly equal length.
    #[track_caller]
    pub fn range(&self, range: Range<i64>, partitions: usize) -> Rdd<i64> {
        let length = range.end.max(range.start).abs_diff(range.start);
        Rdd::new(Node::new(self, source("range", partitions)), move |_, partition, sink| {
            share(length, partition, partitions)
                .try_for_each(|offset| sink.give(range.start.wrapping_add_unsigned(offset)))
        })
    }
}

fn source(operation: &'static str, partitions: usize) -> Lineage {
    Lineage::new(operation, Layout::Fixed(partitions), Vec::new())
        .requiring(partitions > 0, || "it needs at least one partition".into())
}
