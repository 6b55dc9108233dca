use std::any::Any;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bytes::{Buf, Bytes};
use charcloth_storage_core::{BlockCodec, BoxError, Chunk};

use crate::encoding::find;
use crate::wire::ensure;
use crate::{Column, ColumnEncoding, ColumnarError, EncodedBatch, Result, strings};

/// How one table's rows are stored, and the codec of its blocks.
///
/// A chunk's first section is its row count, and each column has one after that. Last, each column of
/// text or binary has one for the text that it shares with other chunks, which is mostly empty.
#[derive(Debug, Clone)]
pub struct ColumnarFormat {
    pub(crate) schema: SchemaRef,
    pub(crate) batch_size: usize,
    pub(crate) compressed: bool,
    pub(crate) encodings: Vec<Arc<dyn ColumnEncoding>>,
    /// The columns of text or binary, ascending.
    texts: Vec<usize>,
}

impl ColumnarFormat {
    /// Compressed chunks of 10,000 rows, in the built-in encodings.
    pub fn new(schema: SchemaRef) -> Self {
        let is_text = |&column: &usize| strings::supports(schema.field(column).data_type());
        let texts = (0..schema.fields().len()).filter(is_text).collect();
        Self { schema, batch_size: 10_000, compressed: true, encodings: Vec::new(), texts }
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
    pub fn sections(&self, columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let of_column = |column| self.text_section(column).into_iter().chain([column + 1]);
        let mut sections: Vec<_> = columns.into_iter().flat_map(of_column).chain([0]).collect();
        sections.sort_unstable();
        sections.dedup();
        sections
    }

    fn text_section(&self, column: usize) -> Option<usize> {
        Some(1 + self.schema.fields().len() + self.texts.binary_search(&column).ok()?)
    }

    fn read(&self, sections: &[Option<Bytes>]) -> Result<EncodedBatch> {
        let [Some(header), columns @ ..] = sections else {
            return Err(ColumnarError::Corrupt("its row count was not read"));
        };
        let fields = self.schema.fields();
        let is_whole = columns.len() == fields.len() + self.texts.len();
        ensure(is_whole, "it has the wrong number of columns")?;
        let rows = header.as_ref().try_get_u32_le()? as usize;
        ensure((1..=self.batch_size).contains(&rows), "it has no rows or too many")?;
        let columns = fields.iter().enumerate().map(|(column, field)| {
            let text =
                self.text_section(column).map_or(Some(Bytes::new()), |at| sections[at].clone());
            let read = |(bytes, text)| {
                Column::read(bytes, text, &self.encodings, field.data_type(), rows).map(Box::new)
            };
            columns[column].as_deref().zip(text).map(read).transpose()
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
        for &index in &self.texts {
            sections.push(chunk.column(index)?.text().clone());
        }
        Ok(sections)
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Ok(Arc::new(self.read(&sections)?))
    }
}
