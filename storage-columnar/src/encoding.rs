//! The ways to store one column of one chunk, one to a file.

mod chooser;
mod decimal_float;
mod dictionary;
mod frame_of_reference;
mod fsst;
mod nested;
mod plain;
mod shared_text;
mod text;
mod words;

use std::fmt::Debug;
use std::sync::{Arc, LazyLock};

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

pub(crate) use self::chooser::{Chooser, Chosen, first_to_take};
use self::decimal_float::DecimalFloat;
use self::dictionary::Dictionary;
use self::frame_of_reference::FrameOfReference;
use self::fsst::Fsst;
use self::nested::Nested;
pub(crate) use self::plain::Plain;
pub(crate) use self::shared_text::{SharedText, read_with_text};
use self::words::Words;
use crate::ordinal::{Ordinal, natives, unsupported, with_ordinal};
use crate::{ColumnarError, Result, Selection, Test};

static BUILT_IN: LazyLock<[Arc<dyn ColumnEncoding>; 7]> = LazyLock::new(|| {
    [
        Arc::new(FrameOfReference),
        Arc::new(Dictionary),
        Arc::new(Words),
        Arc::new(Fsst::default()),
        Arc::new(DecimalFloat),
        Arc::new(Nested),
        Arc::new(Plain),
    ]
});

/// The built-in or plugged-in encoding with this id.
pub(crate) fn find<'a>(
    id: &[u8],
    plugged_in: &'a [Arc<dyn ColumnEncoding>],
) -> Result<&'a dyn ColumnEncoding> {
    let found = BUILT_IN.iter().chain(plugged_in).find(|encoding| encoding.id().as_bytes() == id);
    found
        .map(AsRef::as_ref)
        .ok_or_else(|| ColumnarError::UnknownEncoding(String::from_utf8_lossy(id).into()))
}

/// A way to store a column. Those given to a [`ColumnarFormat`](crate::ColumnarFormat) are offered
/// each chunk's column before the built-in ones.
pub trait ColumnEncoding: Debug + Send + Sync {
    /// The name stored beside each column, which finds this encoding again.
    fn id(&self) -> &'static str;

    /// Encodes a non-empty array, or declines it. The caller keeps the nulls, so the values under
    /// them need not survive.
    fn encode(&self, array: &ArrayRef) -> Result<Option<Box<dyn EncodedColumn>>>;

    /// Reads what [`EncodedColumn::write`] wrote for `len` rows of `data_type`.
    fn read(
        &self,
        bytes: &[u8],
        data_type: &DataType,
        len: usize,
    ) -> Result<Box<dyn EncodedColumn>>;
}

/// One column of one chunk. The provided methods go through `decode`; override them to do better.
pub trait EncodedColumn: Debug + Send + Sync {
    /// The bytes of heap that it holds, beside its own struct.
    fn heap_size(&self) -> usize;

    /// Appends its stored form.
    fn write(&self, out: &mut Vec<u8>) -> Result<()>;

    /// The selected rows, in the type that was encoded. `nulls` are those of the selected rows.
    fn decode(&self, selection: &Selection, nulls: Option<NullBuffer>) -> Result<ArrayRef>;

    /// Keeps the rows that pass. The selection holds no null.
    fn retain(&self, test: &Test, selection: &mut Selection) -> Result<()> {
        retain_decoded(self, test, selection)
    }

    /// The selected rows' [ordinals](crate::ordinal), cut to 64 bits. Those of nulls mean nothing.
    fn integers(&self, selection: &Selection) -> Result<Vec<i64>> {
        let array = self.decode(selection, None)?;
        with_ordinal!(array.data_type(), T => natives::<T>(&array).iter().map(|value| value.ordinal() as i64).collect())
            .ok_or_else(|| unsupported(array.data_type()))
    }

    /// The column as codes for a short list of values, if it is stored so.
    fn coded(&self) -> Option<&dyn Coded> {
        None
    }
}

/// A column whose rows are numbers of entries. Grouping uses the numbers, and functions run once for
/// each entry.
pub trait Coded {
    /// The number of entries.
    fn entry_count(&self) -> usize;

    /// The entries with these numbers.
    fn entries(&self, codes: &[u32]) -> Result<ArrayRef>;

    /// The entry number of each selected row. That of a null is any valid one.
    fn codes(&self, selection: &Selection) -> Result<Vec<u32>>;

    /// The first entry's ordinal, if each entry's is one more than the last's. What is learnt of such
    /// entries holds in other chunks too.
    fn first_consecutive(&self) -> Option<i128> {
        None
    }
}

fn retain_decoded(
    column: &(impl EncodedColumn + ?Sized),
    test: &Test,
    selection: &mut Selection,
) -> Result<()> {
    selection.retain_selected(&test.evaluate(&column.decode(selection, None)?)?);
    Ok(())
}

fn boxed(column: impl EncodedColumn + 'static) -> Box<dyn EncodedColumn> {
    Box::new(column)
}
