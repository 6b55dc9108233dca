//! Structs, lists and maps, with each field or list of items as a column in an encoding of its own.

use std::iter::once;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, OffsetSizeTrait, make_array};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, FieldRef};
use bytes::Bytes;

use super::{Chooser, ColumnEncoding, EncodedColumn, boxed};
use crate::codes::Codes;
use crate::encoder::decoded_size;
use crate::wire::{ensure, get_bytes, put_slice};
use crate::{Column, Result, Selection};

/// The lists of one chunk are kept plain if they have more items.
const MOST_ITEMS: usize = 1 << 24;

#[derive(Debug)]
pub(crate) struct Nested;

impl Nested {
    /// `choosers` are given one for each child, and keep what they learn.
    pub(super) fn encode_by(
        array: &ArrayRef,
        choosers: &mut Vec<Chooser>,
    ) -> Result<Option<Box<dyn EncodedColumn>>> {
        let (lengths, arrays) = match array.data_type() {
            DataType::Struct(_) => (None, array.as_struct().columns().to_vec()),
            DataType::List(_) => {
                items(array.as_list::<i32>().offsets(), array.as_list::<i32>().values())
            }
            DataType::LargeList(_) => {
                items(array.as_list::<i64>().offsets(), array.as_list::<i64>().values())
            }
            DataType::Map(..) => items(array.as_map().offsets(), array.as_map().entries()),
            _ => return Ok(None),
        };
        if arrays.is_empty() || !(1..=MOST_ITEMS).contains(&arrays[0].len()) {
            return Ok(None);
        }
        choosers.resize_with(arrays.len(), Chooser::default);
        let children =
            choosers.iter_mut().zip(&arrays).map(|(chooser, array)| chooser.column(array));
        let children = children.collect::<Result<_>>()?;
        let tree = Tree { data_type: array.data_type().clone(), lengths, children };
        // A plain array is read for nothing, so this has to save an eighth.
        Ok((tree.heap_size() <= decoded_size(array) / 8 * 7).then(|| boxed(tree)))
    }
}

fn items<O: OffsetSizeTrait>(
    offsets: &OffsetBuffer<O>,
    values: &dyn Array,
) -> (Option<Codes>, Vec<ArrayRef>) {
    let lengths: Vec<_> = offsets.lengths().map(|length| length as u64).collect();
    let (first, last) = (offsets[0].as_usize(), offsets[lengths.len()].as_usize());
    (Some(Codes::new(&lengths)), vec![values.slice(first, last - first)])
}

impl ColumnEncoding for Nested {
    fn id(&self) -> &'static str {
        "nested"
    }

    fn encode(&self, array: &ArrayRef) -> Result<Option<Box<dyn EncodedColumn>>> {
        Self::encode_by(array, &mut Vec::new())
    }

    fn read(
        &self,
        mut bytes: &[u8],
        data_type: &DataType,
        len: usize,
    ) -> Result<Box<dyn EncodedColumn>> {
        let (lengths, fields): (_, Vec<&FieldRef>) = match data_type {
            DataType::Struct(fields) => (None, fields.iter().collect()),
            DataType::List(item) | DataType::LargeList(item) | DataType::Map(item, _) => {
                (Some(Codes::read(&mut bytes, len)?), once(item).collect())
            }
            _ => (None, Vec::new()),
        };
        let items = match &lengths {
            Some(lengths) => lengths.starts(&Selection::all(len))?[len] as usize,
            None => len,
        };
        ensure(!fields.is_empty() && items <= MOST_ITEMS, "it is not a nested column")?;
        let child = |field: &FieldRef| {
            Column::read(get_bytes(&mut bytes)?, Bytes::new(), &[], field.data_type(), items)
        };
        let children = fields.into_iter().map(child).collect::<Result<_>>()?;
        Ok(boxed(Tree { data_type: data_type.clone(), lengths, children }))
    }
}

#[derive(Debug)]
struct Tree {
    data_type: DataType,
    /// Of each list or map. A struct has none.
    lengths: Option<Codes>,
    children: Vec<Column>,
}

impl EncodedColumn for Tree {
    fn heap_size(&self) -> usize {
        let lengths = self.lengths.as_ref().map_or(0, Codes::memory_size);
        lengths + self.children.iter().map(Column::memory_size).sum::<usize>()
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        self.lengths.iter().for_each(|lengths| lengths.write(out));
        self.children.iter().try_for_each(|child| child.write().map(|bytes| put_slice(out, &bytes)))
    }

    fn decode(&self, selection: &Selection, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let mut data =
            ArrayData::builder(self.data_type.clone()).len(selection.count()).nulls(nulls);
        let mut items = None;
        if let Some(lengths) = &self.lengths {
            items =
                Some(selection.of_items(&lengths.starts(&Selection::all(selection.chunk_len()))?));
            let starts = lengths.starts(selection)?;
            data = data.add_buffer(match self.data_type {
                DataType::LargeList(_) => starts.into_iter().map(i64::from).collect(),
                _ => Buffer::from_vec(starts),
            });
        }
        for child in &self.children {
            data =
                data.add_child_data(child.decode(items.as_ref().unwrap_or(selection))?.to_data());
        }
        Ok(make_array(data.build()?))
    }
}
