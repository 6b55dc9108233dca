//! A column with few distinct values, as a list of them and a code for each row.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::DataType;
use arrow::util::bit_iterator::BitSliceIterator;

use super::plain::Values;
use super::{Coded, ColumnEncoding, EncodedColumn, boxed};
use crate::codes::Codes;
use crate::distinct::Distinct;
use crate::wire::ensure;
use crate::{Result, Selection, Test, strings};

/// Numbers are small already, so only a short list of them pays.
const MOST_NUMBERS: usize = 256;
/// A string must occur this often, on average.
const LEAST_REPEATS: usize = 3;

#[derive(Debug)]
pub(crate) struct Dictionary;

impl ColumnEncoding for Dictionary {
    fn id(&self) -> &'static str {
        "dictionary"
    }

    fn encode(&self, array: &ArrayRef) -> Result<Option<Box<dyn EncodedColumn>>> {
        let most = if strings::supports(array.data_type()) { usize::MAX } else { MOST_NUMBERS };
        let Some(distinct) = Distinct::of(array, most.min(array.len() / LEAST_REPEATS)) else {
            return Ok(None);
        };
        let values = Values::new(&distinct.values(array)?)?;
        Ok(Some(boxed(Entries { values, codes: Codes::new(&distinct.codes) })))
    }

    fn read(
        &self,
        mut bytes: &[u8],
        data_type: &DataType,
        len: usize,
    ) -> Result<Box<dyn EncodedColumn>> {
        let codes = Codes::read(&mut bytes, len)?;
        let values = Values::read(bytes, data_type)?;
        check_codes(&codes, values.array.len(), len)?;
        Ok(boxed(Entries { values, codes }))
    }
}

pub(super) fn check_codes(codes: &Codes, entries: usize, rows: usize) -> Result<()> {
    ensure(codes.max() < entries.min(rows) as u64, "a code is outside its dictionary")
}

/// Keeps the rows whose entry passes.
pub(super) fn retain_entries(
    entries: &ArrayRef,
    codes: &Codes,
    test: &Test,
    selection: &mut Selection,
) -> Result<()> {
    let passing = test.evaluate(entries)?;
    let runs = BitSliceIterator::new(bytemuck::cast_slice(&passing), 0, entries.len());
    let ranges: Vec<_> = runs.map(|(start, end)| start as u64..=end as u64 - 1).collect();
    codes.retain_ranges(&ranges, selection);
    Ok(())
}

/// Null is an entry like any other.
#[derive(Debug)]
struct Entries {
    values: Values,
    codes: Codes,
}

impl EncodedColumn for Entries {
    fn heap_size(&self) -> usize {
        self.values.heap_size() + self.codes.memory_size()
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        self.codes.write(out);
        self.values.write(out)
    }

    fn decode(&self, selection: &Selection, _: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(take(&self.values.array, &UInt32Array::from(Coded::codes(self, selection)?), None)?)
    }

    fn retain(&self, test: &Test, selection: &mut Selection) -> Result<()> {
        retain_entries(&self.values.array, &self.codes, test, selection)
    }

    fn coded(&self) -> Option<&dyn Coded> {
        Some(self)
    }
}

impl Coded for Entries {
    fn entry_count(&self) -> usize {
        self.values.array.len()
    }

    fn entries(&self, codes: &[u32]) -> Result<ArrayRef> {
        Ok(take(&self.values.array, &UInt32Array::from(codes.to_vec()), None)?)
    }

    fn codes(&self, selection: &Selection) -> Result<Vec<u32>> {
        Ok(self.codes.gather(selection, |code| code as u32))
    }
}
