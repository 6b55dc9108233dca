use std::any::Any;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bytes::{Buf, Bytes};
use charcloth_storage_core::{BlockCodec, BoxError, Chunk};

use crate::encoding::find;
use crate::wire::ensure;
use crate::{Column, ColumnEncoding, ColumnarError, EncodedBatch, Result};

/// How one table's rows are stored, and the codec of its blocks.
///
/// A chunk's first section is its row count, and each column has one after that.
#[derive(Debug, Clone)]
pub struct ColumnarFormat {
    pub(crate) schema: SchemaRef,
    pub(crate) batch_size: usize,
    pub(crate) compressed: bool,
    pub(crate) encodings: Vec<Arc<dyn ColumnEncoding>>,
}

impl ColumnarFormat {
    /// Compressed chunks of 10,000 rows, in the built-in encodings.
    pub fn new(schema: SchemaRef) -> Self {
        Self { schema, batch_size: 10_000, compressed: true, encodings: Vec::new() }
    }

    /// Sets the most rows that a chunk holds, which is kept within 1 to 2^24.
    #[must_use]
    pub fn with_batch_size(self, rows: usize) -> Self {
        Self { batch_size: rows.clamp(1, 1 << 24), ..self }
    }

    /// Without compression, every column is a plain Arrow array.
    #[must_use]
    pub fn with_compression(self, compressed: bool) -> Self {
        Self { compressed, ..self }
    }

    /// Offers each column to these encodings, in order, before the built-in ones.
    pub fn with_encodings(
        mut self,
        encodings: impl IntoIterator<Item = Arc<dyn ColumnEncoding>>,
    ) -> Result<Self> {
        for encoding in encodings {
            if find(encoding.id().as_bytes(), &self.encodings).is_ok() {
                return Err(ColumnarError::DuplicateEncoding(encoding.id().into()));
            }
            self.encodings.push(encoding);
        }
        Ok(self)
    }

    /// The table's columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The most rows that a chunk holds.
    pub fn batch_size(&self) -> usize {
        self.batch_size
    }

    /// Whether columns are encoded, rather than kept as Arrow has them.
    pub fn is_compressed(&self) -> bool {
        self.compressed
    }

    /// The sections of a chunk that must be read to use these columns, ascending.
    pub fn sections(columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut sections: Vec<_> =
            columns.into_iter().map(|column| column + 1).chain([0]).collect();
        sections.sort_unstable();
        sections.dedup();
        sections
    }

    fn read(&self, sections: &[Option<Bytes>]) -> Result<EncodedBatch> {
        let [Some(header), columns @ ..] = sections else {
            return Err(ColumnarError::Corrupt("its row count was not read"));
        };
        ensure(columns.len() == self.schema.fields().len(), "it has the wrong number of columns")?;
        let rows = header.as_ref().try_get_u32_le()? as usize;
        ensure((1..=self.batch_size).contains(&rows), "it has no rows or too many")?;
        let columns = columns.iter().zip(self.schema.fields()).map(|(section, field)| {
            let read =
                |bytes| Column::read(bytes, &self.encodings, field.data_type(), rows).map(Box::new);
            section.as_deref().map(read).transpose()
        });
        Ok(EncodedBatch::new(rows, columns.collect::<Result<_>>()?))
    }
}

impl BlockCodec for ColumnarFormat {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        let chunk: &EncodedBatch =
            (chunk as &dyn Any).downcast_ref().ok_or("the chunk is not an encoded batch")?;
        let mut sections = vec![Bytes::copy_from_slice(&(chunk.rows() as u32).to_le_bytes())];
        for index in 0..self.schema.fields().len() {
            sections.push(chunk.column(index)?.write()?.into());
        }
        Ok(sections)
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Ok(Arc::new(self.read(&sections)?))
    }
}
