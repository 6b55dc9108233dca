//! Copies of arrays that own their bytes and hold no others.
//!
//! A slice keeps its parent's buffers alive, and views and dictionaries keep values that no row
//! uses. Storing such an array would hold, and write to disk, far more than it is charged for.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, GenericByteViewArray, GenericByteViewBuilder,
    MutableArrayData, make_array,
};
use arrow::buffer::Buffer;
use arrow::datatypes::{ByteViewType, DataType};
use arrow_select::dictionary::garbage_collect_any_dictionary;

use crate::Result;

pub(crate) fn compact(array: &dyn Array) -> Result<ArrayRef> {
    Ok(make_array(without_spare_capacity(without_unused_values(copy(array)?)?.to_data())?))
}

/// Copies the buffers that have room to grow, because an allocator may shrink one in name only.
fn without_spare_capacity(data: ArrayData) -> Result<ArrayData> {
    let fitted = |buffer: &Buffer| match buffer.capacity() > buffer.len() + 64 {
        true => Buffer::from(buffer.as_slice()),
        false => buffer.clone(),
    };
    let buffers = data.buffers().iter().map(fitted).collect();
    let children =
        data.child_data().iter().cloned().map(without_spare_capacity).collect::<Result<_>>()?;
    Ok(data.into_builder().buffers(buffers).child_data(children).build()?)
}

/// Copies the rows at every level of nesting, but shares the values of views and dictionaries.
fn copy(array: &dyn Array) -> Result<ArrayRef> {
    let data = array.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.try_extend(0, 0, data.len())?;
    Ok(make_array(copy.freeze()))
}

fn without_unused_values(array: ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Utf8View => compact_views(array.as_string_view()),
        DataType::BinaryView => compact_views(array.as_binary_view()),
        DataType::Dictionary(..) => {
            let all = array.as_any_dictionary();
            let used = garbage_collect_any_dictionary(all)?;
            let used = used.as_any_dictionary();
            // Some of Arrow's kernels panic on a dictionary without values, even if every key is null.
            let spare = all.values().slice(0, all.values().len().min(1));
            Ok(used.with_values(compact(if used.values().is_empty() {
                &spare
            } else {
                used.values()
            })?))
        }
        _ => {
            let data = array.to_data();
            if data.child_data().is_empty() {
                return Ok(array);
            }
            let children = data.child_data().iter();
            let children = children
                .map(|child| Ok(without_unused_values(make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            Ok(make_array(data.into_builder().child_data(children).build()?))
        }
    }
}

/// Stores each long string once, however many rows have it.
fn compact_views<T: ByteViewType + ?Sized>(array: &GenericByteViewArray<T>) -> Result<ArrayRef> {
    let mut builder =
        GenericByteViewBuilder::<T>::with_capacity(array.len()).with_deduplicate_strings();
    for value in array {
        match value {
            Some(value) => builder.try_append_value(value)?,
            None => builder.append_null(),
        }
    }
    Ok(Arc::new(builder.finish()))
}
