use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use arrow::compute::kernels::cmp;
use serde::{Deserialize, Serialize};

use crate::encoder::decoded_size;
use crate::kernel::fold::count_runs;
use crate::ordinal::{self, with_ordinal};
use crate::{Bounds, Column, ColumnarError, Described, Result, Statistics, strings};

/// The most pairs of a chunk's rows that are compared.
const COMPARED_PAIRS: usize = 1024;

/// What a planner wants to know of many chunks.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    /// The rows of each chunk, in order.
    pub chunk_rows: Vec<usize>,
    /// One for each column, or none while there are no chunks.
    pub columns: Vec<ColumnSummary>,
}

/// One column of a [`Summary`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnSummary {
    /// Of all the column's values.
    pub statistics: Statistics,
    /// About how many bytes they take as Arrow arrays.
    pub decoded_size: usize,
    /// The bytes that they take in each [encoding](Column::encoding).
    pub encodings: BTreeMap<String, usize>,
    /// The sum over chunks of the entries that its codes stand for, or of the rows where it has none.
    pub entries: usize,
    /// The sum over chunks of the most distinct values that each can hold.
    pub distinct: usize,
    /// How many pairs of rows, half a chunk apart, were compared.
    pub compared_pairs: usize,
    /// How many of those pairs were equal.
    pub equal_pairs: usize,
    /// Whether it has [ordinals](crate::ordinal) and no nulls, and no row is less than an earlier one.
    pub is_sorted: bool,
}

impl Described for Summary {
    fn statistics(&self, column: usize) -> Result<&Statistics> {
        self.columns
            .get(column)
            .map(|column| &column.statistics)
            .ok_or(ColumnarError::MissingColumn(column))
    }
}

impl Summary {
    /// The rows of all chunks.
    pub fn rows(&self) -> usize {
        self.chunk_rows.iter().sum()
    }

    /// Adds the chunks of `other` after these.
    pub fn extend(&mut self, other: &Self) {
        self.chunk_rows.extend(&other.chunk_rows);
        if self.columns.is_empty() {
            return self.columns.clone_from(&other.columns);
        }
        for (column, other) in self.columns.iter_mut().zip(&other.columns) {
            column.is_sorted &= other.is_sorted
                && matches!(
                    (&column.statistics.bounds, &other.statistics.bounds),
                    (Bounds::Ordinals { max, .. }, Bounds::Ordinals { min, .. }) if max <= min
                );
            column.statistics = column.statistics.merge(&other.statistics);
            column.decoded_size += other.decoded_size;
            for (encoding, bytes) in &other.encodings {
                *column.encodings.entry(encoding.clone()).or_default() += bytes;
            }
            column.entries += other.entries;
            column.distinct += other.distinct;
            column.compared_pairs += other.compared_pairs;
            column.equal_pairs += other.equal_pairs;
        }
    }
}

impl ColumnSummary {
    /// `array` is what the column of a chunk was made from, and `shared` the bytes of it that the
    /// chunk before has too.
    pub(crate) fn of(column: &Column, array: &ArrayRef, shared: usize) -> Self {
        let runs = with_ordinal!(array.data_type(), T => count_runs(&ordinal::natives::<T>(array)));
        let span = column.coded().map(|coded| coded.entry_count());
        let pairs = (array.len() / 2).min(COMPARED_PAIRS);
        let is_flat = runs.is_some() || strings::supports(array.data_type());
        let equal = is_flat
            .then(|| cmp::eq(&array.slice(0, pairs), &array.slice(array.len() / 2, pairs)).ok())
            .flatten();
        Self {
            is_sorted: ordinal::is_sorted(array),
            compared_pairs: pairs,
            equal_pairs: equal.map_or(0, |equal| equal.true_count()),
            statistics: column.statistics().clone(),
            decoded_size: decoded_size(array),
            encodings: [(column.encoding().to_owned(), column.memory_size() - shared)].into(),
            entries: span.unwrap_or(array.len()),
            distinct: [runs, span].into_iter().flatten().fold(array.len(), usize::min),
        }
    }
}
