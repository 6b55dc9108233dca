//! What a scan makes of the rows that pass its filter.

use std::sync::Arc;

use charcloth_storage_columnar::{EncodedBatch, Selection, can_concat};
use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;

use super::views::without_unused_text;
use crate::error::columnar_error;

/// Smaller batches are joined, because each costs the operators above a fixed amount.
pub(super) const SMALLEST_BATCH: usize = 4096;

pub(super) trait Output: Send {
    /// The stored columns that it reads.
    fn columns(&self) -> Vec<usize>;

    /// Takes the selected rows, of which there are some.
    fn push(&mut self, chunk: &EncodedBatch, selection: &Selection) -> Result<()>;

    /// Whether a batch should go out now. Rows are awaited when they may tighten a dynamic filter.
    fn is_ready(&self, is_awaited: bool) -> bool;

    /// Whether it wants no more rows.
    fn is_full(&self) -> bool {
        false
    }

    /// What has been pushed since the last call, if anything.
    fn take(&mut self) -> Result<Option<RecordBatch>>;
}

pub(super) fn batch_of(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

/// Decodes the rows.
pub(super) struct Rows {
    projection: Vec<usize>,
    schema: SchemaRef,
    smallest_batch: usize,
    remaining: usize,
    pending: Vec<RecordBatch>,
    pending_rows: usize,
}

impl Rows {
    pub fn new(projection: Vec<usize>, schema: SchemaRef, fetch: Option<usize>) -> Self {
        let smallest_batch = if can_concat(&schema) { SMALLEST_BATCH } else { 1 };
        Self {
            projection,
            schema,
            smallest_batch,
            remaining: fetch.unwrap_or(usize::MAX),
            pending: Vec::new(),
            pending_rows: 0,
        }
    }
}

impl Output for Rows {
    fn columns(&self) -> Vec<usize> {
        self.projection.clone()
    }

    fn push(&mut self, chunk: &EncodedBatch, selection: &Selection) -> Result<()> {
        let selection = selection.first(self.remaining);
        let columns =
            self.projection.iter().map(|&column| chunk.column(column)?.decode(&selection));
        let columns = columns.map(|column| column.map(without_unused_text));
        let columns = columns.collect::<Result<_, _>>().map_err(columnar_error)?;
        self.pending.push(batch_of(&self.schema, columns, selection.count())?);
        self.pending_rows += selection.count();
        self.remaining -= selection.count();
        Ok(())
    }

    fn is_ready(&self, is_awaited: bool) -> bool {
        self.pending_rows >= if is_awaited { 1 } else { self.smallest_batch }
    }

    fn is_full(&self) -> bool {
        self.remaining == 0
    }

    fn take(&mut self) -> Result<Option<RecordBatch>> {
        self.pending_rows = 0;
        let mut batches = std::mem::take(&mut self.pending);
        Ok(if batches.len() > 1 {
            Some(concat_batches(&self.schema, &batches)?)
        } else {
            batches.pop()
        })
    }
}
