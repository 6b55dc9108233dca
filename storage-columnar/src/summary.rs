use crate::{Column, ColumnarError, Described, EncodedBatch, Result, Statistics};

/// What a planner wants to know of many chunks.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    /// The rows of each chunk, in order.
    pub chunk_rows: Vec<usize>,
    /// One for each column, or none while there are no chunks.
    pub columns: Vec<ColumnSummary>,
}

/// One column of a [`Summary`].
#[derive(Debug, Clone)]
pub struct ColumnSummary {
    /// Of all the column's values.
    pub statistics: Statistics,
    /// About how many bytes they take as Arrow arrays.
    pub decoded_size: usize,
    /// The sum over chunks of the most distinct values that each can hold.
    pub entries: usize,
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
            column.statistics = column.statistics.merge(&other.statistics);
            column.decoded_size += other.decoded_size;
            column.entries += other.entries;
        }
    }

    pub(crate) fn of(chunk: &EncodedBatch, decoded_sizes: impl Iterator<Item = usize>) -> Self {
        let summarise = |(column, decoded_size): (&Column, usize)| ColumnSummary {
            statistics: column.statistics().clone(),
            decoded_size,
            entries: column
                .coded()
                .map_or(chunk.rows(), |coded| coded.entry_count().min(chunk.rows())),
        };
        let columns = chunk.columns().zip(decoded_sizes).map(summarise).collect();
        Self { chunk_rows: vec![chunk.rows()], columns }
    }
}
