//! An Arrow array as it is: for every type that no other encoding takes.

use std::panic::catch_unwind;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use super::{Chosen, ColumnEncoding, EncodedColumn, boxed, retain_decoded};
use crate::compact::compact;
use crate::wire::ensure;
use crate::{ColumnarError, Result, Selection, Test};

#[derive(Debug)]
pub(crate) struct Plain;

impl Plain {
    pub(crate) fn keep(array: &ArrayRef) -> Result<Chosen> {
        Ok((Self.id(), boxed(Values::new(array)?)))
    }
}

impl ColumnEncoding for Plain {
    fn id(&self) -> &'static str {
        "plain"
    }

    fn encode(&self, array: &ArrayRef) -> Result<Option<Box<dyn EncodedColumn>>> {
        Ok(Some(Self::keep(array)?.1))
    }

    fn read(
        &self,
        bytes: &[u8],
        data_type: &DataType,
        len: usize,
    ) -> Result<Box<dyn EncodedColumn>> {
        let values = Values::read(bytes, data_type)?;
        ensure(values.array.len() == len, "it has the wrong number of rows")?;
        Ok(boxed(values))
    }
}

#[derive(Debug)]
pub(super) struct Values {
    pub(super) array: ArrayRef,
    size: usize,
}

impl Values {
    pub(super) fn new(array: &ArrayRef) -> Result<Self> {
        let array = compact(array)?;
        Ok(Self { size: array.get_array_memory_size(), array })
    }

    pub(super) fn read(bytes: &[u8], data_type: &DataType) -> Result<Self> {
        // Every buffer of the array is a slice of this one copy, which Arrow would count many times.
        let decode = || StreamDecoder::new().decode(&mut Buffer::from(bytes));
        // Arrow asserts on a forged schema or buffer, and only a second parser could find those first.
        let batch =
            catch_unwind(decode).map_err(|_| ColumnarError::Corrupt("it does not decode"))??;
        let array = batch.and_then(|batch| batch.columns().first().cloned());
        let array = array.filter(|array| *array.data_type() == writable(data_type));
        let array = array.map(|array| cast(&array, data_type)).transpose()?;
        Ok(Self {
            array: array.ok_or(ColumnarError::Corrupt("it holds no array of its type"))?,
            size: bytes.len(),
        })
    }
}

/// Arrow's IPC format cannot hold a dictionary of dictionaries, so the inner ones are unpacked.
fn writable(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(key, values) => match writable(values) {
            DataType::Dictionary(_, inner) => DataType::Dictionary(key.clone(), inner),
            _ => data_type.clone(),
        },
        _ => data_type.clone(),
    }
}

impl EncodedColumn for Values {
    fn heap_size(&self) -> usize {
        self.size
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        let array = cast(&self.array, &writable(self.array.data_type()))?;
        let schema = Arc::new(Schema::new(vec![Field::new("", array.data_type().clone(), true)]));
        let mut writer = StreamWriter::try_new(out, &schema)?;
        writer.write(&RecordBatch::try_new(schema, vec![array])?)?;
        Ok(writer.finish()?)
    }

    fn decode(&self, selection: &Selection, _: Option<NullBuffer>) -> Result<ArrayRef> {
        selection.take(&self.array)
    }

    fn retain(&self, test: &Test, selection: &mut Selection) -> Result<()> {
        // Comparing every number costs less than copying out the selected ones.
        if !matches!(test, Test::Ordinals(_)) {
            return retain_decoded(self, test, selection);
        }
        selection.retain(&test.evaluate(&self.array)?);
        Ok(())
    }
}
