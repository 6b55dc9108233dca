use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Schema};

use crate::encoding::{Chooser, Plain, SharedText, first_to_take};
use crate::{Column, ColumnSummary, ColumnarError, ColumnarFormat, EncodedBatch, Result, Summary};

/// Batches stop being gathered into a chunk at this size, long before 32-bit offsets overflow.
const LARGEST_CHUNK: usize = 64 << 20;

/// Cuts a stream of batches into encoded chunks of the format's size.
#[derive(Debug)]
pub struct BatchEncoder {
    format: Arc<ColumnarFormat>,
    joins: bool,
    pending: Vec<RecordBatch>,
    pending_rows: usize,
    pending_size: usize,
    columns: Vec<(Chooser, SharedText)>,
    summary: Summary,
}

impl BatchEncoder {
    /// An encoder for one block.
    pub fn new(format: Arc<ColumnarFormat>) -> Self {
        Self {
            joins: can_concat(&format.schema),
            columns: format.schema.fields().iter().map(|_| Default::default()).collect(),
            format,
            pending: Vec::new(),
            pending_rows: 0,
            pending_size: 0,
            summary: Summary::default(),
        }
    }

    /// Takes a batch, and returns the chunks that it completes.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<Vec<EncodedBatch>> {
        for (array, field) in batch.columns().iter().zip(self.format.schema.fields()) {
            if array.data_type() != field.data_type() {
                return Err(ColumnarError::wrong_type("the type in the schema", array.data_type()));
            }
        }
        let row_size = batch
            .columns()
            .iter()
            .map(decoded_size)
            .sum::<usize>()
            .div_ceil(batch.num_rows().max(1));
        let (mut chunks, mut taken) = (Vec::new(), 0);
        while taken < batch.num_rows() {
            let fitting = (LARGEST_CHUNK - self.pending_size).div_ceil(row_size.max(1));
            let rows = (batch.num_rows() - taken)
                .min(self.format.batch_size - self.pending_rows)
                .min(fitting);
            self.pending.push(batch.slice(taken, rows));
            self.pending_rows += rows;
            self.pending_size += rows * row_size;
            taken += rows;
            if self.pending_rows == self.format.batch_size
                || self.pending_size >= LARGEST_CHUNK
                || !self.joins
            {
                chunks.extend(self.flush()?);
            }
        }
        Ok(chunks)
    }

    /// Makes a chunk of the rows that are waiting, if there are any.
    pub fn flush(&mut self) -> Result<Option<EncodedBatch>> {
        let (batches, rows) =
            (std::mem::take(&mut self.pending), std::mem::take(&mut self.pending_rows));
        self.pending_size = 0;
        if rows == 0 {
            return Ok(None);
        }
        let (mut columns, mut summaries) = (Vec::with_capacity(self.columns.len()), Vec::new());
        for (index, (chooser, text)) in self.columns.iter_mut().enumerate() {
            let parts = batches.iter().map(|batch| batch.columns().get(index).map(AsRef::as_ref));
            let array = concat(
                &parts.collect::<Option<Vec<_>>>().ok_or(ColumnarError::MissingColumn(index))?,
            )?;
            let column = encode(&array, &self.format, chooser)?;
            let (column, shared) = text.share(column, array.data_type())?;
            summaries.push(ColumnSummary::of(&column, &array, shared));
            columns.push(Some(Box::new(column)));
        }
        self.summary.extend(&Summary { chunk_rows: vec![rows], columns: summaries });
        Ok(Some(EncodedBatch::new(rows, columns)))
    }

    /// The figures of all the chunks made so far.
    pub fn into_summary(self) -> Summary {
        self.summary
    }
}

fn encode(array: &ArrayRef, format: &ColumnarFormat, chooser: &mut Chooser) -> Result<Column> {
    if !format.compressed {
        return Column::new(array, Plain::keep(array)?);
    }
    match first_to_take(array, format.encodings.iter().map(AsRef::as_ref))? {
        Some(chosen) => Column::new(array, chosen),
        None => chooser.column(array),
    }
}

/// Whether small batches of this schema can be joined. Two that are each valid may together overflow
/// a dictionary's keys or a run's ends.
pub fn can_concat(schema: &Schema) -> bool {
    schema.flattened_fields().iter().all(|field| match field.data_type() {
        DataType::Dictionary(key, values) => {
            key.primitive_width() >= Some(4) && !values.is_nested()
        }
        DataType::RunEndEncoded(..) => false,
        _ => true,
    })
}

/// About the bytes that the rows would take in an array of their own.
pub(crate) fn decoded_size(array: &ArrayRef) -> usize {
    match array.data_type() {
        DataType::Utf8View => 16 * array.len() + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => 16 * array.len() + array.as_binary_view().total_buffer_bytes_used(),
        _ => array
            .to_data()
            .get_slice_memory_size()
            .unwrap_or_else(|_| array.get_buffer_memory_size()),
    }
}
