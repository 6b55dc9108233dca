//! The chunks of one split, from its block or, if that has gone, from the source.

use std::any::Any;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use charcloth_storage_columnar::{BatchEncoder, ColumnarFormat, EncodedBatch};
use charcloth_storage_core::{BlockReader, Chunk, StorageError};
use datafusion::common::internal_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use futures::TryStreamExt;

use super::request::Request;
use super::splits::Split;
use crate::error::{CacheError, columnar_error, storage_error};

/// Reads these sections of a chunk, or more.
pub(super) fn read_chunk(
    reader: &BlockReader,
    index: usize,
    sections: &[usize],
) -> Result<Arc<EncodedBatch>> {
    columns(reader.chunk_sections(index, sections))
}

pub(super) fn columns(read: Result<Arc<dyn Chunk>, StorageError>) -> Result<Arc<EncodedBatch>> {
    let chunk: Arc<dyn Any + Send + Sync> = read.map_err(storage_error)?;
    chunk.downcast().map_err(|_| internal_datafusion_err!("a cached block does not hold columns"))
}

/// The rest of a split, computed again from the source.
pub(super) struct Recomputed {
    batches: SendableRecordBatchStream,
    /// The wanted rows, counted from the next one that `batches` gives.
    rows: Range<usize>,
    encoder: BatchEncoder,
    ready: VecDeque<EncodedBatch>,
}

impl Recomputed {
    /// Fails, with `cause` if there is one, when the plan's partitions are not repeatable.
    pub fn new(
        request: &Request,
        split: &Split,
        context: Arc<TaskContext>,
        cause: Option<DataFusionError>,
    ) -> Result<Self> {
        let snapshot = &request.snapshot;
        let (Some(source), Some(summary)) =
            (snapshot.source(), &snapshot.partitions()[split.partition])
        else {
            let cause =
                cause.map_or_else(|| "it has been removed".to_owned(), |cause| cause.to_string());
            return Err(CacheError::BlockLost { name: request.name.clone(), cause }.into());
        };
        let rows_before = |chunk: usize| summary.chunk_rows[..chunk].iter().sum();
        let batches = source.read(split.partition, &request.columns(), context)?;
        let format = ColumnarFormat::new(batches.schema())
            .with_batch_size(snapshot.format().batch_size())
            .with_compression(false);
        Ok(Self {
            batches,
            rows: rows_before(split.chunks.start)..rows_before(split.chunks.end),
            encoder: BatchEncoder::new(Arc::new(format)),
            ready: VecDeque::new(),
        })
    }

    pub async fn next(&mut self) -> Result<Option<EncodedBatch>> {
        while self.ready.is_empty() {
            // The stream is read to its end, where it checks that the source has not changed.
            let Some(batch) = self.batches.try_next().await? else { break };
            let len = batch.num_rows();
            let (start, end) = (self.rows.start.min(len), self.rows.end.min(len));
            self.rows = self.rows.start - start..self.rows.end - end;
            self.ready.extend(
                self.encoder.push(&batch.slice(start, end - start)).map_err(columnar_error)?,
            );
            self.ready.extend(self.encoder.flush().map_err(columnar_error)?);
        }
        Ok(self.ready.pop_front())
    }
}
