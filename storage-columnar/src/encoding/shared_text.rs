//! Dictionaries of long strings, whose text consecutive chunks of a block share.
//!
//! Each chunk keeps its own entries and codes, so its statistics and filters are those of any
//! dictionary. Only the entries' bytes lie in the shared text, which is a section of its own: a block
//! keeps such a section once, in memory and on disk. An entry that the text lacks stays in its chunk.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, MAX_INLINE_VIEW_LEN, UInt32Array, make_view};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::DataType;
use bytes::Bytes;
use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::dictionary::{check_codes, retain_entries};
use super::{Coded, ColumnEncoding, Dictionary, EncodedColumn, boxed};
use crate::codes::Codes;
use crate::wire::{get_vec, put_slice};
use crate::{Column, Result, Selection, Test, strings};

/// A block shares no smaller section, and more would be too much to hold between chunks.
const TEXT_SIZES: Range<usize> = 16 << 10..64 << 20;
/// Entries must have this much text on average, which is twice the size of their views.
const LEAST_LENGTH: usize = 32;

/// The buffers that an entry's view can point into.
const SHARED: u32 = 0;
const OWN: u32 = 1;

/// The text that one column's latest chunks share.
#[derive(Debug, Default)]
pub(crate) struct SharedText {
    text: Bytes,
    starts: HashMap<Bytes, u32, RandomState>,
}

impl SharedText {
    /// The same column, with its text shared if it is a dictionary of long strings, and how many of
    /// its bytes the chunk before has too.
    pub(crate) fn share(&mut self, column: Column, of: &DataType) -> Result<(Column, usize)> {
        // A block keeps text once only while every chunk has it.
        let before = std::mem::take(self);
        let is_candidate =
            column.encoding() == Dictionary.id() && column.memory_size() >= TEXT_SIZES.start;
        let Some(coded) = column.coded().filter(|_| is_candidate) else { return Ok((column, 0)) };
        let entries = coded.entries(&Vec::from_iter(0..coded.entry_count() as u32))?;
        let entries = strings::of(&entries).unwrap_or_default();
        let long = || entries.iter().copied().filter(|entry| is_long(entry));
        let size: usize = long().map(<[u8]>::len).sum();
        if !TEXT_SIZES.contains(&size) || size < LEAST_LENGTH * entries.len() {
            return Ok((column, 0));
        }
        let (mut views, mut own) = before.place(&entries);
        let mut shared = before.text.len();
        if 2 * own.len() <= size {
            *self = before;
        } else {
            *self = Self::of(&Vec::from_iter(long()));
            ((views, own), shared) = (self.place(&entries), 0);
        }
        let codes = Codes::new(&coded.codes(&Selection::all(column.statistics().rows))?);
        // A copy has no spare capacity.
        let values = Entries::column(codes, views, own.clone(), self.text.clone(), of)?;
        Ok((column.with_values(values, self.text.clone()), shared))
    }

    fn of(strings: &[&[u8]]) -> Self {
        let (text, mut end) = (Bytes::from(strings.concat()), 0);
        let starts = strings.iter().map(|string| {
            let start = end;
            end += string.len();
            (text.slice(start..end), start as u32)
        });
        Self { starts: starts.collect(), text }
    }

    /// A view of each entry, and the text of those that are not shared.
    fn place(&self, entries: &[&[u8]]) -> (Vec<u128>, Vec<u8>) {
        let mut own = Vec::new();
        let views = entries.iter().map(|&entry| match self.starts.get(entry) {
            Some(&start) => make_view(entry, SHARED, start),
            None => {
                let start = own.len() as u32;
                own.extend_from_slice(if is_long(entry) { entry } else { &[] });
                make_view(entry, OWN, start)
            }
        });
        (views.collect(), own)
    }
}

/// A shorter string lies in its view.
fn is_long(string: &[u8]) -> bool {
    string.len() > MAX_INLINE_VIEW_LEN as usize
}

/// Reads a dictionary that was written without its `text`.
pub(crate) fn read_with_text(
    mut bytes: &[u8],
    text: Bytes,
    data_type: &DataType,
    len: usize,
) -> Result<Box<dyn EncodedColumn>> {
    let codes = Codes::read(&mut bytes, len)?;
    let (views, own) = (get_vec(&mut bytes)?, get_vec(&mut bytes)?);
    check_codes(&codes, views.len(), len)?;
    Entries::column(codes, views, own, text, data_type)
}

/// The entry of a null is empty.
#[derive(Debug)]
struct Entries {
    /// Of text or binary views, whatever the column's type.
    values: ArrayRef,
    views: Buffer,
    own: Buffer,
    codes: Codes,
    data_type: DataType,
}

impl Entries {
    fn column(
        codes: Codes,
        views: Vec<u128>,
        own: Vec<u8>,
        text: Bytes,
        data_type: &DataType,
    ) -> Result<Box<dyn EncodedColumn>> {
        let (views, own) = (Buffer::from_vec(views), Buffer::from_vec(own));
        let buffers = vec![Buffer::from(text), own.clone()];
        let values = BinaryViewArray::try_new(views.clone().into(), buffers, None)?;
        let values: ArrayRef = match data_type.is_string() {
            true => Arc::new(values.to_string_view()?),
            false => Arc::new(values),
        };
        Ok(boxed(Self { values, views, own, codes, data_type: data_type.clone() }))
    }

    fn take(&self, codes: Vec<u32>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let views = take(&self.values, &UInt32Array::try_new(codes.into(), nulls)?, None)?;
        Ok(cast(&views, &self.data_type)?)
    }
}

impl EncodedColumn for Entries {
    /// Without the shared text, which is its column's to count.
    fn heap_size(&self) -> usize {
        self.views.capacity() + self.own.capacity() + self.codes.memory_size()
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        self.codes.write(out);
        put_slice(out, &self.views);
        put_slice(out, &self.own);
        Ok(())
    }

    fn decode(&self, selection: &Selection, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        self.take(Coded::codes(self, selection)?, nulls)
    }

    fn retain(&self, test: &Test, selection: &mut Selection) -> Result<()> {
        retain_entries(&self.values, &self.codes, test, selection)
    }

    fn coded(&self) -> Option<&dyn Coded> {
        Some(self)
    }
}

impl Coded for Entries {
    fn entry_count(&self) -> usize {
        self.values.len()
    }

    fn entries(&self, codes: &[u32]) -> Result<ArrayRef> {
        self.take(codes.to_vec(), None)
    }

    fn codes(&self, selection: &Selection) -> Result<Vec<u32>> {
        Ok(self.codes.gather(selection, |code| code as u32))
    }
}
