use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::filter;

use crate::{Result, kernel};

/// One bit for each row of a chunk, least significant first.
pub type Mask = Vec<u64>;

pub(crate) fn empty_mask(len: usize) -> Mask {
    vec![0; len.div_ceil(64)]
}

pub(crate) fn mask_from(bits: &BooleanBuffer) -> Mask {
    let mut mask: Mask = bits.bit_chunks().iter_padded().collect();
    mask.truncate(bits.len().div_ceil(64));
    mask
}

/// The rows of a chunk that are still wanted.
#[derive(Debug, Clone)]
pub struct Selection {
    len: usize,
    count: usize,
    mask: Mask,
    rows: OnceCell<Vec<u32>>,
}

impl Selection {
    /// Every row of a chunk of `len` rows.
    pub fn all(len: usize) -> Self {
        let mut mask = vec![u64::MAX; len / 64];
        if !len.is_multiple_of(64) {
            mask.push((1 << (len % 64)) - 1);
        }
        Self { len, count: len, mask, rows: OnceCell::new() }
    }

    /// The number of rows in the chunk, selected or not.
    pub fn chunk_len(&self) -> usize {
        self.len
    }

    /// The number of selected rows.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether every row is selected.
    pub fn is_all(&self) -> bool {
        self.count == self.len
    }

    /// Whether no row is selected.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The selected rows as bits.
    pub fn mask(&self) -> &[u64] {
        &self.mask
    }

    /// The selected rows, ascending.
    pub fn rows(&self) -> &[u32] {
        self.rows.get_or_init(|| kernel::mask::set_bits(&self.mask))
    }

    /// The first `count` selected rows.
    pub fn first(&self, count: usize) -> Cow<'_, Self> {
        if count >= self.count {
            return Cow::Borrowed(self);
        }
        let mut kept = empty_mask(self.len);
        kernel::mask::set_range(&mut kept, 0, self.rows()[count] as usize);
        let mut first = self.clone();
        first.retain(&kept);
        Cow::Owned(first)
    }

    /// Keeps the rows whose bit is set.
    pub fn retain(&mut self, mask: &[u64]) {
        self.update(|words| words.iter_mut().zip(mask).for_each(|(word, kept)| *word &= kept));
    }

    /// Drops the rows whose bit is set.
    pub fn remove(&mut self, mask: &[u64]) {
        self.update(|words| words.iter_mut().zip(mask).for_each(|(word, gone)| *word &= !gone));
    }

    /// Drops every row.
    pub fn clear(&mut self) {
        self.update(|words| words.fill(0));
    }

    /// Keeps the selected rows for which `verdicts`, one bit for each selected row, is set.
    pub fn retain_selected(&mut self, verdicts: &[u64]) {
        if self.is_all() {
            return self.retain(verdicts);
        }
        self.update(|words| kernel::mask::deposit(verdicts, words));
    }

    /// The selected rows of an array that has the whole chunk.
    pub fn take(&self, array: &ArrayRef) -> Result<ArrayRef> {
        if self.is_all() {
            return Ok(Arc::clone(array));
        }
        let bits = BooleanBuffer::new(Buffer::from_slice_ref(&self.mask), 0, self.len);
        Ok(filter(array, &BooleanArray::new(bits, None))?)
    }

    /// `nulls` must be backed by whole words.
    pub(crate) fn take_nulls(&self, nulls: &NullBuffer) -> Option<NullBuffer> {
        if self.is_all() {
            return Some(nulls.clone());
        }
        let valid = kernel::mask::extract(nulls.buffer().typed_data(), &self.mask);
        let valid = BooleanBuffer::new(Buffer::from_vec(valid), 0, self.count);
        Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0)
    }

    /// The items of the selected rows, given where each row's start and where the last's end.
    pub(crate) fn of_items(&self, starts: &[u32]) -> Self {
        let mut items = Self::all(starts[self.len] as usize);
        if !self.is_all() {
            let mut mask = empty_mask(items.len);
            for &row in self.rows() {
                let (start, end) = (starts[row as usize], starts[row as usize + 1]);
                kernel::mask::set_range(&mut mask, start as usize, end as usize);
            }
            items.retain(&mask);
        }
        items
    }

    fn update(&mut self, change: impl FnOnce(&mut [u64])) {
        change(&mut self.mask);
        self.count = kernel::mask::count_ones(&self.mask);
        self.rows.take();
    }
}

/// The rows at which a boolean array is true: not false, and not null.
pub(crate) fn true_rows(array: &BooleanArray) -> Mask {
    match array.nulls() {
        Some(nulls) => mask_from(&(array.values() & nulls.inner())),
        None => mask_from(array.values()),
    }
}
