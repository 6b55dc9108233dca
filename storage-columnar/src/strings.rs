//! Text and binary arrays, in any of Arrow's six layouts, as byte strings.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, StringArray};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use crate::{ColumnarError, Result};

/// Whether values of this type are byte strings.
pub fn supports(data_type: &DataType) -> bool {
    data_type.is_string()
        || matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

/// The bytes of each value, empty for a null, or `None` if the type is not text or binary.
pub fn of(array: &dyn Array) -> Option<Vec<&[u8]>> {
    fn collect<'a, T: AsRef<[u8]> + ?Sized + 'a>(
        values: impl Iterator<Item = Option<&'a T>>,
    ) -> Vec<&'a [u8]> {
        values.map(|value| value.map_or(&[][..], T::as_ref)).collect()
    }
    Some(match array.data_type() {
        DataType::Utf8 => collect(array.as_string::<i32>().iter()),
        DataType::LargeUtf8 => collect(array.as_string::<i64>().iter()),
        DataType::Utf8View => collect(array.as_string_view().iter()),
        DataType::Binary => collect(array.as_binary::<i32>().iter()),
        DataType::LargeBinary => collect(array.as_binary::<i64>().iter()),
        DataType::BinaryView => collect(array.as_binary_view().iter()),
        _ => return None,
    })
}

pub(crate) fn unsupported(data_type: &DataType) -> ColumnarError {
    ColumnarError::wrong_type("text or binary", data_type)
}

/// Strings that lie end to end.
pub(crate) struct Joined {
    /// Where each starts, and where the last ends. They ascend, and fit in 31 bits.
    pub(crate) starts: Vec<u32>,
    pub(crate) bytes: Vec<u8>,
}

impl Joined {
    pub(crate) fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.starts[row] as usize..self.starts[row + 1] as usize]
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// No layout copies the bytes.
    pub(crate) fn into_array(
        self,
        data_type: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let offsets = OffsetBuffer::new(Buffer::from_vec(self.starts).into());
        let bytes = Buffer::from_vec(self.bytes);
        let array: ArrayRef = match data_type.is_string() {
            true => Arc::new(StringArray::try_new(offsets, bytes, nulls)?),
            false => Arc::new(BinaryArray::try_new(offsets, bytes, nulls)?),
        };
        Ok(cast(&array, data_type)?)
    }
}
