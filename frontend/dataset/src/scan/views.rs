//! Keeps string views from holding on to far more text, or far more buffers, than they need.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, GenericByteViewArray};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::ByteViewType;

/// Fewer unused bytes than this are not worth a copy.
const NEGLIGIBLE: usize = 1024;
const MOST_BUFFERS: usize = 8;

/// Whether views are worth copying, given their buffers and a count of the bytes that they use.
type Condition = fn(&[Buffer], &dyn Fn() -> usize) -> bool;

/// For a join's build side. Each batch of a join's output lists the buffers of all those batches, so
/// the lists multiply along a chain of joins.
pub(crate) fn in_few_buffers(array: ArrayRef) -> ArrayRef {
    copied_if(array, |buffers, _| buffers.len() > MOST_BUFFERS)
}

/// Copies views that use under half of the buffers that they point into. An operator that keeps a
/// batch is charged for those buffers whole, though the block has paid for them already.
pub(super) fn without_unused_text(array: ArrayRef) -> ArrayRef {
    copied_if(array, |buffers, used| {
        let held: usize = buffers.iter().map(Buffer::capacity).sum();
        held > NEGLIGIBLE && held > 2 * used()
    })
}

fn copied_if(array: ArrayRef, condition: Condition) -> ArrayRef {
    fn copy<T: ByteViewType>(
        views: Option<&GenericByteViewArray<T>>,
        condition: Condition,
    ) -> Option<ArrayRef> {
        let views = views?;
        condition(views.data_buffers(), &|| views.total_buffer_bytes_used())
            .then(|| Arc::new(views.gc()) as _)
    }
    let text = copy(array.as_string_view_opt(), condition);
    text.or_else(|| copy(array.as_binary_view_opt(), condition)).unwrap_or(array)
}
