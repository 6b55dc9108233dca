//! The caller's own expressions, run once for each distinct value where that is known.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;

use crate::distinct::Distinct;
use crate::granules::Granules;
use crate::kernel::fold::count_runs;
use crate::{Coded, Column, EncodedBatch, Result, Selection, kernel};

/// An expression that the caller evaluates. It gives equal results for equal rows, and is only ever
/// given values of selected rows, so it fails only where it would have without the cache.
pub trait Function: Debug + Send + Sync {
    /// The columns that it reads.
    fn columns(&self) -> &[usize];

    /// One result for each of `rows`, given an array for each of its columns.
    fn evaluate(&self, arguments: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef>;

    /// For a function of one column that gives the same for all [ordinals](crate::ordinal) with one
    /// quotient by some number: that number, and the column's type. It may then be given the
    /// multiple at or below a selected row's value.
    fn granule(&self) -> Option<(u64, &DataType)> {
        None
    }

    /// One result for each selected row of a chunk.
    fn evaluate_selected(&self, chunk: &EncodedBatch, selection: &Selection) -> Result<ArrayRef> {
        let arguments =
            self.columns().iter().map(|&column| chunk.column(column)?.decode(selection));
        self.evaluate(arguments.collect::<Result<_>>()?, selection.count())
    }
}

const UNSEEN: u32 = u32::MAX;
/// The most consecutive values whose results are carried from chunk to chunk.
const WIDEST_SPAN: i128 = 1 << 14;

/// The codes of the selected rows, with `entry_count` for a null.
pub(crate) fn codes_with_nulls(
    column: &Column,
    coded: &dyn Coded,
    selection: &Selection,
) -> Result<Vec<u32>> {
    let mut codes = coded.codes(selection)?;
    if let Some(nulls) = column.selected_nulls(selection) {
        (!nulls.inner()).set_indices().for_each(|row| codes[row] = coded.entry_count() as u32);
    }
    Ok(codes)
}

/// The values of codes from [`codes_with_nulls`].
pub(crate) fn entries_with_nulls(coded: &dyn Coded, codes: &[u32]) -> Result<ArrayRef> {
    let null = coded.entry_count() as u32;
    if !codes.contains(&null) {
        return coded.entries(codes);
    }
    let entries = coded.entries(&Vec::from_iter(codes.iter().map(|&code| code % null)))?;
    let with_null = concat(&[&entries, &new_null_array(entries.data_type(), 1)])?;
    let places = codes
        .iter()
        .enumerate()
        .map(|(place, &code)| if code == null { codes.len() } else { place } as u32);
    Ok(take(&with_null, &UInt32Array::from_iter_values(places), None)?)
}

/// A function, and its results for the entries that it has seen.
#[derive(Debug, Clone)]
pub struct Memo {
    pub(crate) function: Arc<dyn Function>,
    /// The ordinal that `numbers` starts at, if they are for consecutive ones.
    first: Option<i128>,
    /// Each entry's place in `results`, or `UNSEEN`.
    numbers: Vec<u32>,
    results: Option<ArrayRef>,
}

impl From<Arc<dyn Function>> for Memo {
    fn from(function: Arc<dyn Function>) -> Self {
        Self { function, first: None, numbers: Vec::new(), results: None }
    }
}

impl Memo {
    /// The function's distinct results, and each selected row's place among them. `None` unless it
    /// reads one column, whose values repeat.
    pub(crate) fn look_up(
        &mut self,
        chunk: &EncodedBatch,
        selection: &Selection,
    ) -> Result<Option<(Vec<u32>, ArrayRef)>> {
        let &[column] = self.function.columns() else { return Ok(None) };
        let column = chunk.column(column)?;
        let granules = self
            .function
            .granule()
            .map(|(granule, data_type)| Granules::new(column, data_type.clone(), granule));
        let coded = granules
            .as_ref()
            .map_or(column.coded(), |granules| Some(granules.as_ref()? as &dyn Coded));
        let Some(coded) = coded.filter(|coded| coded.entry_count() <= chunk.rows() / 2) else {
            return Ok(None);
        };
        let count = coded.entry_count();
        let start = self.cover(coded.first_consecutive(), count);
        let mut table = [&self.numbers[start..start + count], &[UNSEEN]].concat();
        // As where all of a chunk's days are in one month. The column need not be read.
        if table[0] != UNSEEN && column.valid().is_none() && count_runs(&table[..count]) == 1 {
            return Ok(self.results.clone().map(|all| (vec![table[0]; selection.count()], all)));
        }
        let codes = codes_with_nulls(column, coded, selection)?;
        let mut places = kernel::fold::look_up(&codes, &table);
        if kernel::fold::reduce(&places, 0, u32::max) == UNSEEN {
            self.learn(coded, &codes, &mut table)?;
            self.numbers[start..start + count].copy_from_slice(&table[..count]);
            places = kernel::fold::look_up(&codes, &table);
        }
        Ok(self.results.clone().map(|results| (places, results)))
    }

    /// Makes `numbers` cover a chunk's entries, and returns where they start.
    fn cover(&mut self, first: Option<i128>, count: usize) -> usize {
        let shift = first.zip(self.first).and_then(|(new, old)| new.checked_sub(old));
        match shift.filter(|shift| {
            (-WIDEST_SPAN..WIDEST_SPAN).contains(shift) && self.numbers.len() < WIDEST_SPAN as usize
        }) {
            Some(shift @ ..0) => {
                self.numbers.splice(..0, std::iter::repeat_n(UNSEEN, -shift as usize));
                self.first = first;
            }
            Some(_) => {}
            None => (self.first, self.numbers, self.results) = (first, Vec::new(), None),
        }
        let start = first.zip(self.first).map_or(0, |(new, old)| (new - old) as usize);
        self.numbers.resize(self.numbers.len().max(start + count), UNSEEN);
        start
    }

    /// Evaluates the function on those of `codes` that `table` lacks.
    fn learn(&mut self, coded: &dyn Coded, codes: &[u32], table: &mut [u32]) -> Result<()> {
        let mut used = vec![false; table.len()];
        codes.iter().for_each(|&code| used[code as usize] = true);
        let unseen = (0..table.len()).filter(|&code| used[code] && table[code] == UNSEEN);
        let unseen: Vec<_> = unseen.map(|code| code as u32).collect();

        let fresh =
            self.function.evaluate(vec![entries_with_nulls(coded, &unseen)?], unseen.len())?;
        let known = self.results.as_ref().map_or(0, |results| results.len());
        let all = concat(&Vec::from_iter(self.results.iter().chain([&fresh]).map(AsRef::as_ref)))?;
        // Numbering goes by first appearance, so the known results keep their places.
        let (places, results) = match Distinct::of(&all, usize::MAX) {
            Some(distinct) => (distinct.codes.clone(), distinct.values(&all)?),
            None => ((0..all.len() as u32).collect(), all),
        };
        unseen
            .iter()
            .zip(&places[known..])
            .for_each(|(&code, &place)| table[code as usize] = place);
        self.results = Some(results);
        Ok(())
    }
}
