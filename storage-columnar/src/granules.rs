use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use crate::{Bounds, Coded, Column, Result, Selection, kernel, ordinal};

/// A column seen in steps of a granule, such as timestamps by the day. Each entry is a step's first
/// value.
pub(crate) struct Granules<'a> {
    column: &'a Column,
    data_type: DataType,
    granule: u64,
    first: u64,
    last: u64,
}

impl<'a> Granules<'a> {
    /// `None` if there are negative values, which functions do not all round the same way.
    pub(crate) fn new(column: &'a Column, data_type: DataType, granule: u64) -> Option<Self> {
        let Bounds::Ordinals { min, max, .. } = column.statistics().bounds else { return None };
        let step = |ordinal| u64::try_from(ordinal).ok()?.checked_div(granule);
        Some(Self { column, data_type, granule, first: step(min)?, last: step(max)? })
    }
}

impl Coded for Granules<'_> {
    fn entry_count(&self) -> usize {
        ((self.last - self.first) as usize).saturating_add(1)
    }

    fn entries(&self, codes: &[u32]) -> Result<ArrayRef> {
        let start = |&code: &u32| i128::from((self.first + u64::from(code)) * self.granule);
        ordinal::to_array(&self.data_type, &Vec::from_iter(codes.iter().map(start)), None)
    }

    fn codes(&self, selection: &Selection) -> Result<Vec<u32>> {
        let Self { granule, first, last, .. } = *self;
        if first == last {
            return Ok(vec![0; selection.count()]);
        }
        let values = self.column.integers(selection)?;
        // Rows in order of time seldom span more, and a division does not vectorise.
        if first + 1 == last {
            let border = last * granule;
            return Ok(kernel::fold::map(&values, move |value| u32::from(value as u64 >= border)));
        }
        let code = move |value: i64| ((value as u64 / granule).clamp(first, last) - first) as u32;
        Ok(kernel::fold::map(&values, code))
    }

    fn first_consecutive(&self) -> Option<i128> {
        Some(self.first.into())
    }
}
