//! Batches as bytes, in Arrow's IPC format.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::arrow::array::{
    ArrayRef, AsArray, GenericByteViewArray, RecordBatch, RecordBatchOptions, make_array,
};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::{ByteViewType, DataType, SchemaRef};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{Stream, StreamExt, TryStreamExt, future, stream};

/// Gathers batches into a section that can be read by itself.
#[derive(Default)]
pub(super) struct Section(Option<StreamWriter<Vec<u8>>>);

impl Section {
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let writer = match &mut self.0 {
            Some(writer) => writer,
            none => none.insert(StreamWriter::try_new(Vec::new(), batch.schema_ref())?),
        };
        let columns = batch.columns().iter().map(compacted).collect::<Result<_>>()?;
        Ok(writer.write(&rebuilt(batch.schema(), columns, batch.num_rows())?)?)
    }

    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |writer| writer.get_ref().len())
    }

    /// Empty if it has no batch.
    pub fn take(&mut self) -> Result<Bytes> {
        let bytes = self.0.take().map(StreamWriter::into_inner).transpose()?;
        Ok(bytes.unwrap_or_default().into_boxed_slice().into())
    }
}

/// The batches of `sections`, under `schema`. Each is a copy, because operators would count the
/// whole of a section for every batch that shared it.
pub(super) fn batches(
    schema: SchemaRef,
    sections: impl Stream<Item = Result<Bytes>> + Send + 'static,
) -> SendableRecordBatchStream {
    let wanted = schema.clone();
    let read = move |section: Result<Bytes>| -> Result<_> {
        let wanted = wanted.clone();
        let batches = StreamReader::try_new(section?.reader(), None)?.map(move |batch| {
            let (_, columns, rows) = batch?.into_parts();
            rebuilt(wanted.clone(), columns, rows)
        });
        Ok(stream::iter(batches))
    };
    let sections = sections.try_filter(|section| future::ready(!section.is_empty()));
    Box::pin(RecordBatchStreamAdapter::new(schema, sections.map(read).try_flatten()))
}

fn rebuilt(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options =
        RecordBatchOptions::new().with_row_count(Some(rows)).with_match_field_names(false);
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

/// Views are written with every buffer that they point into, however little of it they use.
fn compacted(array: &ArrayRef) -> Result<ArrayRef> {
    fn views<T: ByteViewType>(array: &GenericByteViewArray<T>) -> ArrayRef {
        let held: usize = array.data_buffers().iter().map(Buffer::len).sum();
        Arc::new(if array.total_buffer_bytes_used() < held { array.gc() } else { array.clone() })
    }
    Ok(match array.data_type() {
        DataType::Utf8View => views(array.as_string_view()),
        DataType::BinaryView => views(array.as_binary_view()),
        nested if nested.is_nested() => {
            let data = array.to_data();
            let compact = |child: &_| Ok(compacted(&make_array(Clone::clone(child)))?.to_data());
            let children = data.child_data().iter().map(compact).collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}
