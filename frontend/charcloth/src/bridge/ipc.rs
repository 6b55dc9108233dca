//! Batches as an RDD's records, in Arrow's IPC format.
//!
//! Bytes have a true size and can spill, whereas a batch may be a slice of something far larger.

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::reader::StreamDecoder;
use datafusion::arrow::ipc::writer::StreamWriter;

use super::error::Result;

pub(super) fn write(batch: &RecordBatch) -> Result<Bytes> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    Ok(writer.into_inner()?.into_boxed_slice().into())
}

/// The batch shares `bytes`.
pub(super) fn read(bytes: Bytes) -> Result<RecordBatch> {
    let batch = StreamDecoder::new().decode(&mut bytes.into())?;
    Ok(batch.ok_or_else(|| ArrowError::IpcError("the bytes hold no batch".into()))?)
}
