use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::DataType;
use bytes::Bytes;

use crate::encoding::{Chosen, find, read_with_text};
use crate::selection::mask_from;
use crate::wire::{ensure, get_bytes, get_vec, put_slice};
use crate::{
    Bounds, Coded, ColumnEncoding, EncodedColumn, Result, Selection, Statistics, Test, strings,
};

/// One column of one chunk: its statistics, its nulls and its encoded values.
#[derive(Debug)]
pub struct Column {
    statistics: Statistics,
    /// Present if there are any, and backed by whole words.
    nulls: Option<NullBuffer>,
    encoding: &'static str,
    values: Box<dyn EncodedColumn>,
    /// What `values` point into and may share with other chunks. Most columns have none.
    text: Bytes,
    size: usize,
}

impl Column {
    pub(crate) fn new(array: &ArrayRef, (encoding, values): Chosen) -> Result<Self> {
        let bounds = match values.coded().filter(|_| strings::supports(array.data_type())) {
            // Those of strings need not be tight, so it does no harm if no row has some entry.
            Some(coded) => {
                Bounds::of(&coded.entries(&Vec::from_iter(0..coded.entry_count() as u32))?)
            }
            None => Bounds::of(array),
        };
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let valid = nulls.map(|nulls| mask_from(nulls.inner())).unwrap_or_default();
        Ok(Self::assemble(array.len(), bounds, valid, (encoding, values), Bytes::new()))
    }

    fn assemble(
        rows: usize,
        bounds: Bounds,
        valid: Vec<u64>,
        (encoding, values): Chosen,
        text: Bytes,
    ) -> Self {
        let nulls = (!valid.is_empty())
            .then(|| NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(valid), 0, rows)));
        let statistics =
            Statistics { rows, nulls: nulls.as_ref().map_or(0, NullBuffer::null_count), bounds };
        let size = size_of::<Self>()
            + statistics.bounds.heap_size()
            + nulls.as_ref().map_or(0, |nulls| nulls.buffer().capacity())
            + size_of_val(&*values)
            + values.heap_size()
            + text.len();
        Self { statistics, nulls, encoding, values, text, size }
    }

    /// The same rows as `values`, which point into `text`.
    pub(crate) fn with_values(self, values: Box<dyn EncodedColumn>, text: Bytes) -> Self {
        let valid = self.valid().unwrap_or_default().to_vec();
        let Statistics { rows, bounds, .. } = self.statistics;
        Self::assemble(rows, bounds, valid, (self.encoding, values), text)
    }

    /// What is known of the values without reading them.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }

    /// The [id](crate::ColumnEncoding::id) of its encoding.
    pub fn encoding(&self) -> &'static str {
        self.encoding
    }

    /// The bytes of memory that it holds, with any text that it shares with other chunks.
    pub fn memory_size(&self) -> usize {
        self.size
    }

    pub(crate) fn text(&self) -> &Bytes {
        &self.text
    }

    /// The selected rows.
    pub fn decode(&self, selection: &Selection) -> Result<ArrayRef> {
        self.values.decode(selection, self.selected_nulls(selection))
    }

    pub(crate) fn selected_nulls(&self, selection: &Selection) -> Option<NullBuffer> {
        selection.take_nulls(self.nulls.as_ref()?)
    }

    /// The rows that are not null, if any are.
    pub(crate) fn valid(&self) -> Option<&[u64]> {
        Some(self.nulls.as_ref()?.buffer().typed_data())
    }

    pub(crate) fn retain_valid(&self, selection: &mut Selection) {
        if let Some(valid) = self.valid() {
            selection.retain(valid);
        }
    }

    pub(crate) fn retain(&self, test: &Test, selection: &mut Selection) -> Result<()> {
        self.retain_valid(selection);
        self.values.retain(test, selection)
    }

    pub(crate) fn integers(&self, selection: &Selection) -> Result<Vec<i64>> {
        self.values.integers(selection)
    }

    pub(crate) fn coded(&self) -> Option<&dyn Coded> {
        self.values.coded()
    }

    /// All but its [`text`](Self::text).
    pub(crate) fn write(&self) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(self.size - self.text.len());
        put_slice(&mut out, self.encoding.as_bytes());
        self.statistics.bounds.write(&mut out);
        put_slice(&mut out, self.valid().unwrap_or_default());
        self.values.write(&mut out)?;
        // A copy has no spare capacity, which would be held without being charged.
        Ok(out.clone())
    }

    pub(crate) fn read(
        mut bytes: &[u8],
        text: Bytes,
        plugged_in: &[Arc<dyn ColumnEncoding>],
        data_type: &DataType,
        rows: usize,
    ) -> Result<Self> {
        let encoding = find(get_bytes(&mut bytes)?, plugged_in)?;
        let bounds = Bounds::read(&mut bytes)?;
        let valid = get_vec(&mut bytes)?;
        ensure(
            valid.is_empty() || valid.len() == rows.div_ceil(64),
            "its nulls do not cover its rows",
        )?;
        let values = match text.is_empty() {
            true => encoding.read(bytes, data_type, rows)?,
            false => read_with_text(bytes, text.clone(), data_type, rows)?,
        };
        Ok(Self::assemble(rows, bounds, valid, (encoding.id(), values), text))
    }
}
