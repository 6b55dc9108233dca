use bytes::Bytes;
use charcloth_storage_core::Chunk;

use crate::{Column, ColumnarError, Described, Result, Statistics};

/// Some rows of a table, column by column: one chunk of a block.
#[derive(Debug)]
pub struct EncodedBatch {
    rows: usize,
    /// A chunk read from disk lacks the columns that were not asked for.
    columns: Vec<Option<Box<Column>>>,
}

impl EncodedBatch {
    pub(crate) fn new(rows: usize, columns: Vec<Option<Box<Column>>>) -> Self {
        Self { rows, columns }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The column at this place in the schema.
    pub fn column(&self, index: usize) -> Result<&Column> {
        match self.columns.get(index) {
            Some(Some(column)) => Ok(column),
            _ => Err(ColumnarError::MissingColumn(index)),
        }
    }

    /// Whether it has the columns in these [sections](crate::ColumnarFormat::sections).
    pub fn has_sections(&self, sections: &[usize]) -> bool {
        self.in_sections(sections).all(Option::is_some)
    }

    /// The bytes of the columns that it has of these sections.
    pub fn size_of_sections<'a>(&self, sections: impl IntoIterator<Item = &'a usize>) -> usize {
        self.in_sections(sections).flatten().map(|column| column.memory_size()).sum()
    }

    fn in_sections<'a>(
        &self,
        sections: impl IntoIterator<Item = &'a usize>,
    ) -> impl Iterator<Item = &Option<Box<Column>>> {
        sections.into_iter().filter_map(|section| self.columns.get(section.checked_sub(1)?))
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().flatten().map(AsRef::as_ref)
    }
}

impl Described for EncodedBatch {
    fn statistics(&self, column: usize) -> Result<&Statistics> {
        self.column(column).map(Column::statistics)
    }
}

impl Chunk for EncodedBatch {
    fn memory_size(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&self.columns[..])
            + self.columns().map(Column::memory_size).sum::<usize>()
    }

    fn shared_bytes(&self) -> Vec<Bytes> {
        self.columns().map(|column| column.text().clone()).collect()
    }
}
