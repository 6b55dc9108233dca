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

/// An array of `data_type` over strings that lie end to end. No layout copies them.
pub(crate) fn build(
    data_type: &DataType,
    offsets: OffsetBuffer<i32>,
    bytes: Vec<u8>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let bytes = Buffer::from_vec(bytes);
    let array: ArrayRef = match data_type.is_string() {
        true => Arc::new(StringArray::try_new(offsets, bytes, nulls)?),
        false => Arc::new(BinaryArray::try_new(offsets, bytes, nulls)?),
    };
    Ok(cast(&array, data_type)?)
}
