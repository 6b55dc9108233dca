//! Checking arrays against a type, and putting them in forms that `serde_arrow` can read.
//!
//! Left alone, it would read a null list as an empty one, a null struct as whatever lies beneath
//! it, and a long list as a short array. The arrays made here also have no views or dictionaries,
//! which would be stored with values that no row uses.

use std::iter;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, LargeListArray, MapArray, OffsetSizeTrait, StructArray,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};

use super::error::{BridgeError, Result, check_length};
use super::wanted::{Kind, Wanted, path};

/// A column, or a part of one, on its way to being read.
pub(super) struct Reading<'a> {
    pub column: &'a str,
    pub wanted: &'a Wanted,
    /// Null at the rows that lie beneath a null, and so are never read.
    pub reached: Option<NullBuffer>,
}

impl Reading<'_> {
    fn conform(mut self, array: &ArrayRef) -> Result<ArrayRef> {
        let given = array.data_type();
        match given {
            DataType::Dictionary(_, values) => return self.conform(&cast(array, values)?),
            DataType::RunEndEncoded(_, values) => {
                return self.conform(&cast(array, values.data_type())?);
            }
            _ => self.wanted.check_type(self.column, given)?,
        }
        self.pass_nulls(array)?;
        let plain = match given {
            DataType::Struct(_) => return Ok(Arc::new(self.members(array.as_struct())?)),
            DataType::Map(field, sorted) => return self.map(array.as_map(), field, *sorted),
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::ListView(item)
            | DataType::LargeListView(item)
            | DataType::FixedSizeList(item, _) => return self.list(array, item),
            _ if given.is_numeric() && matches!(self.wanted.kind, Kind::Float) => DataType::Float64,
            _ if given.is_decimal() => DataType::LargeUtf8,
            DataType::Utf8View => DataType::LargeUtf8,
            DataType::BinaryView => DataType::LargeBinary,
            _ => given.clone(),
        };
        Ok(cast(array, &plain)?)
    }

    /// Keeps only the fields that are read.
    pub fn members(&self, array: &StructArray) -> Result<StructArray> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (at, wanted) in self.wanted.pick(self.column, array.fields())? {
            let field = &array.fields()[at];
            let (column, reached) = (&path(self.column, field.name()), self.reached.clone());
            let member = Reading { column, wanted, reached }.conform(array.column(at))?;
            fields.push(describe(field, &member));
            arrays.push(member);
        }
        let nulls = array.nulls().cloned();
        Ok(StructArray::try_new_with_length(fields.into(), arrays, nulls, array.len())?)
    }

    fn list(&self, array: &ArrayRef, item: &FieldRef) -> Result<ArrayRef> {
        let list = cast(array, &DataType::LargeList(item.clone()))?;
        let list = list.as_list::<i64>();
        if let Kind::Tuple(members) = &self.wanted.kind {
            let mut lengths = self.lengths(list.offsets()).filter(|(_, is_read)| *is_read);
            lengths.try_for_each(|(given, _)| check_length(self.column, given, members.len()))?;
        }
        let (offsets, items) = self.items(list.offsets(), list.values())?;
        let (item, nulls) = (describe(item, &items), list.nulls().cloned());
        Ok(Arc::new(LargeListArray::try_new(item, offsets, items, nulls)?))
    }

    fn map(&self, map: &MapArray, field: &Field, sorted: bool) -> Result<ArrayRef> {
        let (offsets, entries) = self.items(map.offsets(), map.entries())?;
        let (field, nulls) = (describe(field, &entries), map.nulls().cloned());
        Ok(Arc::new(MapArray::try_new(field, offsets, entries.as_struct().clone(), nulls, sorted)?))
    }

    /// Keeps only the items that `offsets` spans.
    fn items<O: OffsetSizeTrait>(
        &self,
        offsets: &OffsetBuffer<O>,
        items: &dyn Array,
    ) -> Result<(OffsetBuffer<O>, ArrayRef)> {
        let items = items.slice(offsets[0].as_usize(), offsets.lengths().sum());
        let each_item = |(length, is_read)| iter::repeat_n(is_read, length);
        let reached =
            self.reached.is_some().then(|| self.lengths(offsets).flat_map(each_item).collect());
        let reading = Reading { column: self.column, wanted: self.wanted.item(), reached };
        Ok((OffsetBuffer::from_lengths(offsets.lengths()), reading.conform(&items)?))
    }

    /// Each row's number of items, and whether they are read.
    fn lengths<O: OffsetSizeTrait>(
        &self,
        offsets: &OffsetBuffer<O>,
    ) -> impl Iterator<Item = (usize, bool)> {
        let is_read = |row| self.reached.as_ref().is_none_or(|reached| reached.is_valid(row));
        offsets.lengths().zip((0..).map(is_read))
    }

    /// Refuses a null that would be read into anything but an `Option`, and notes the others.
    fn pass_nulls(&mut self, array: &ArrayRef) -> Result<()> {
        // A union's nulls belong to its variants.
        if matches!(array.data_type(), DataType::Union(..)) {
            return Ok(());
        }
        let count = |nulls: &Option<NullBuffer>| nulls.as_ref().map_or(0, NullBuffer::null_count);
        let reached = NullBuffer::union(self.reached.as_ref(), array.logical_nulls().as_ref());
        if !self.wanted.is_optional && count(&reached) > count(&self.reached) {
            return Err(BridgeError::Null(self.column.to_owned()));
        }
        self.reached = reached;
        Ok(())
    }
}

fn describe(field: &Field, array: &ArrayRef) -> FieldRef {
    let is_nullable = field.is_nullable() || array.is_nullable();
    Arc::new(Field::new(field.name(), array.data_type().clone(), is_nullable))
}
