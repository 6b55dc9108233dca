//! Batches into a task's output.

use charcloth_storage_core::StorageError;
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::repartition::BatchPartitioner;
use futures::TryStreamExt;

use super::ipc::Section;
use crate::output::{CHUNK_BYTES, OutputWriter};
use crate::protocol::Failure;

pub(super) async fn write_rows(
    mut batches: SendableRecordBatchStream,
    output: &mut OutputWriter,
) -> Result<()> {
    let mut sections = [Section::default()];
    while let Some(batch) = batches.try_next().await? {
        sections[0].push(&batch)?;
        flush(&mut sections, CHUNK_BYTES, output).await?;
    }
    flush(&mut sections, 1, output).await
}

/// Each chunk has a section for each reader.
pub(super) async fn write_shuffle(
    mut batches: SendableRecordBatchStream,
    mut dealer: BatchPartitioner,
    readers: usize,
    batch_rows: usize,
    output: &mut OutputWriter,
) -> Result<()> {
    let mut waiting: Vec<_> =
        (0..readers).map(|_| BatchCoalescer::new(batches.schema(), batch_rows)).collect();
    let mut sections: Vec<_> = (0..readers).map(|_| Section::default()).collect();
    let drain = |waiting: &mut BatchCoalescer, section: &mut Section| {
        std::iter::from_fn(|| waiting.next_completed_batch())
            .try_for_each(|batch| section.push(&batch))
    };
    while let Some(batch) = batches.try_next().await? {
        dealer.partition(batch, |reader, rows| {
            waiting[reader].push_batch(rows)?;
            drain(&mut waiting[reader], &mut sections[reader])
        })?;
        flush(&mut sections, CHUNK_BYTES, output).await?;
    }
    for (waiting, section) in waiting.iter_mut().zip(&mut sections) {
        waiting.finish_buffered_batch()?;
        drain(waiting, section)?;
    }
    flush(&mut sections, 1, output).await
}

/// Writes the sections as a chunk, if they have this many bytes.
async fn flush(sections: &mut [Section], least: usize, output: &mut OutputWriter) -> Result<()> {
    if sections.iter().map(Section::len).sum::<usize>() < least {
        return Ok(());
    }
    let chunk = sections.iter_mut().map(Section::take).collect::<Result<_>>()?;
    let failure = |error: StorageError| DataFusionError::External(Box::new(Failure::from(error)));
    output.push(chunk).await.map_err(failure)
}
