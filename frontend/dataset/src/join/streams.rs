//! What happens to a join's keys as batches go by.

use std::sync::Arc;

use datafusion::arrow::array::{Array, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::{BooleanBuffer, Buffer};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};

use super::JoinKeys;
use crate::error::columnar_error;
use crate::scan::in_few_buffers;

/// A column's place, and the keys that concern it.
pub(crate) type KeyColumn = (usize, Arc<JoinKeys>);

/// Passes on one partition of a build side, and gives its keys to each of `columns` at the end.
pub(crate) fn collect_keys(
    batches: SendableRecordBatchStream,
    columns: &[KeyColumn],
    (partition, partitions): (usize, usize),
    context: &TaskContext,
) -> SendableRecordBatchStream {
    let begin = |(place, keys): &KeyColumn| {
        (*place, Arc::clone(keys), keys.begin(partition, partitions, context.memory_pool()))
    };
    let (schema, columns) = (batches.schema(), Vec::from_iter(columns.iter().map(begin)));
    let batches = stream::try_unfold((batches, columns), async |(mut batches, mut columns)| {
        let Some(batch) = batches.try_next().await? else {
            columns.into_iter().for_each(|(_, keys, collected)| keys.end(collected));
            return Ok(None);
        };
        columns.retain_mut(|(place, _, collected)| collected.push(batch.column(*place)));
        let compact = batch.columns().iter().cloned().map(in_few_buffers).collect();
        Ok(Some((RecordBatch::try_new(batch.schema(), compact)?, (batches, columns))))
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}

/// Drops every row that a scan would be free to drop.
pub(crate) fn sift_rows(
    batches: SendableRecordBatchStream,
    (place, keys): KeyColumn,
) -> SendableRecordBatchStream {
    let sift = move |batch: Result<RecordBatch>| {
        let Some(tests) = keys.tests() else { return batch };
        let batch = batch?;
        let mut passing = BooleanBuffer::new_set(batch.num_rows());
        let column = batch.column(place);
        for test in tests.iter() {
            let mask = Buffer::from_vec(test.evaluate(column).map_err(columnar_error)?);
            passing = &passing & &BooleanBuffer::new(mask, 0, column.len());
        }
        Ok(filter_record_batch(&batch, &BooleanArray::new(passing, column.nulls().cloned()))?)
    };
    Box::pin(RecordBatchStreamAdapter::new(batches.schema(), batches.map(sift)))
}
