//! Keeps string views from holding on to far more text, or far more buffers, than they need.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, GenericByteViewArray};
use datafusion::arrow::datatypes::{ByteViewType, DataType};

/// Fewer unused bytes than this are not worth a copy.
const NEGLIGIBLE: usize = 1024;
const MOST_BUFFERS: usize = 8;

/// For a join's build side. Each batch of a join's output lists the buffers of all those batches, so
/// the lists multiply along a chain of joins.
pub(crate) fn in_few_buffers(array: &ArrayRef) -> ArrayRef {
    fn copy<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Option<ArrayRef> {
        (array.data_buffers().len() > MOST_BUFFERS).then(|| Arc::new(array.gc()) as _)
    }
    let text = array.as_string_view_opt().and_then(copy);
    text.or_else(|| array.as_binary_view_opt().and_then(copy)).unwrap_or_else(|| Arc::clone(array))
}

/// Copies views that use under half of the buffers that they point into. An operator that keeps a
/// batch is charged for those buffers whole, though the block has paid for them already.
pub(super) fn without_unused_text(array: ArrayRef) -> ArrayRef {
    let copy = match array.data_type() {
        DataType::Utf8View => copy_if_sparse(array.as_string_view()),
        DataType::BinaryView => copy_if_sparse(array.as_binary_view()),
        _ => None,
    };
    copy.unwrap_or(array)
}

fn copy_if_sparse<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Option<ArrayRef> {
    let held: usize = array.data_buffers().iter().map(|buffer| buffer.capacity()).sum();
    let is_sparse = held > NEGLIGIBLE && held > 2 * array.total_buffer_bytes_used();
    is_sparse.then(|| Arc::new(array.gc()) as _)
}
