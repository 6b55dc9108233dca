use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;

use crate::distinct::Distinct;
use crate::function::{codes_with_nulls, entries_with_nulls};
use crate::{Coded, EncodedBatch, Memo, Result, Selection};

/// What rows are grouped by.
#[derive(Debug, Clone)]
pub enum Key {
    /// A column's value.
    Column(usize),
    /// The result of the caller's function.
    Computed(Memo),
}

/// What a key's codes stand for in one chunk.
pub(super) enum Domain<'a> {
    /// The entries of a column, and null after them if it has any.
    Entries(&'a dyn Coded, usize),
    Values(ArrayRef),
}

impl Key {
    /// The columns that it reads.
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Column(column) => std::slice::from_ref(column),
            Self::Computed(memo) => memo.function.columns(),
        }
    }

    /// A code for each selected row.
    pub(super) fn codes<'a>(
        &mut self,
        chunk: &'a EncodedBatch,
        selection: &Selection,
    ) -> Result<(Vec<u32>, Domain<'a>)> {
        let values = match self {
            Self::Column(column) => {
                let column = chunk.column(*column)?;
                if let Some(coded) = column.coded() {
                    let size = coded.entry_count() + usize::from(column.valid().is_some());
                    return Ok((
                        codes_with_nulls(column, coded, selection)?,
                        Domain::Entries(coded, size),
                    ));
                }
                column.decode(selection)?
            }
            Self::Computed(memo) => match memo.look_up(chunk, selection)? {
                Some((places, results)) => return Ok((places, Domain::Values(results))),
                None => memo.function.evaluate_selected(chunk, selection)?,
            },
        };
        Ok(match Distinct::of(&values, values.len() / 2) {
            Some(distinct) => {
                let values = distinct.values(&values)?;
                (distinct.codes, Domain::Values(values))
            }
            None => ((0..values.len() as u32).collect(), Domain::Values(values)),
        })
    }
}

impl Domain<'_> {
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Entries(_, size) => *size,
            Self::Values(values) => values.len(),
        }
    }

    pub(super) fn values(&self, codes: Vec<u32>) -> Result<ArrayRef> {
        match self {
            Self::Entries(coded, _) => entries_with_nulls(*coded, &codes),
            Self::Values(values) => Ok(take(values, &UInt32Array::from(codes), None)?),
        }
    }
}
