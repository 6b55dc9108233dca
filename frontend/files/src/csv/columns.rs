//! Rows of text into batches of the table's types.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, StringBuilder};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::error::Result;

use super::rows::Rows;
use super::values::{Spelling, is_code, without_marks};
use crate::CsvFault;

/// Far fewer than an array of text can hold.
const BATCH_BYTES: usize = 64 << 20;

pub(super) struct Batches {
    rows: Rows,
    spelling: Spelling,
    /// The wanted columns, and their places in a row.
    schema: SchemaRef,
    places: Vec<usize>,
    batch_rows: usize,
    plain: String,
}

#[derive(Clone, Copy)]
enum Reading {
    Text,
    Number,
    Time,
    Other,
}

impl Reading {
    fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Dictionary(_, values) => Self::of(values),
            text if text.is_string() => Self::Text,
            number if number.is_numeric() => Self::Number,
            time if time.is_temporal() => Self::Time,
            _ => Self::Other,
        }
    }
}

impl Batches {
    pub fn new(rows: Rows, schema: SchemaRef, places: Vec<usize>, batch_rows: usize) -> Self {
        let spelling = Spelling::of(&rows.file.dialect);
        Self { rows, spelling, schema, places, batch_rows, plain: String::new() }
    }

    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        let schema = Arc::clone(&self.schema);
        let mut columns: Vec<_> = (schema.fields().iter())
            .map(|field| (Reading::of(field.data_type()), StringBuilder::new()))
            .collect();
        let (mut lines, mut bytes) = (Vec::new(), 0);
        while lines.len() < self.batch_rows && bytes < BATCH_BYTES && self.rows.advance()? {
            lines.push(self.rows.line());
            bytes += self.rows.row.as_slice().len();
            for (index, (reading, texts)) in columns.iter_mut().enumerate() {
                texts.append_option(self.cell(self.places[index], *reading));
            }
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let arrays = (columns.into_iter().zip(schema.fields()))
            .map(|((_, texts), field)| self.convert(texts, field, &lines));
        let options = RecordBatchOptions::new().with_row_count(Some(lines.len()));
        let arrays = arrays.collect::<Result<_>>()?;
        Ok(Some(RecordBatch::try_new_with_options(schema, arrays, &options)?))
    }

    /// A cell of the row, in the form that Arrow casts from.
    fn cell(&mut self, place: usize, reading: Reading) -> Option<&str> {
        let text = self.rows.row.get(place)?;
        if matches!(reading, Reading::Text) {
            let text = if self.rows.layout.marks.trim { text.trim_ascii() } else { text };
            return Some(text).filter(|text| !self.spelling.is_null(text));
        }
        let text = text.trim_ascii();
        if self.spelling.is_null(text) || self.spelling.missing(text).is_some() {
            return None;
        }
        match (reading, self.rows.file.dialect.decimal) {
            (Reading::Number, Some(decimal)) => {
                if without_marks(text, decimal, &mut self.plain).is_none() {
                    // As it stands, it might pass for a number in the other notation.
                    self.plain = format!("'{text}'");
                }
                Some(&self.plain)
            }
            (Reading::Time, _) => match self.spelling.iso_time(text) {
                Some(iso) => {
                    self.plain = iso;
                    Some(&self.plain)
                }
                None => Some(text),
            },
            _ => Some(text),
        }
    }

    fn convert(&self, mut texts: StringBuilder, field: &Field, lines: &[u64]) -> Result<ArrayRef> {
        let texts = texts.finish();
        let values = cast(&texts, field.data_type())?;
        let refuses_codes = self.rows.file.dialect.is_inferred && field.data_type().is_numeric();
        let lost = values.logical_nulls().filter(|nulls| nulls.null_count() > texts.null_count());
        if lost.is_none() && !refuses_codes {
            return Ok(values);
        }
        let is_misread = |&row: &usize| {
            texts.is_valid(row)
                && (lost.as_ref().is_some_and(|nulls| nulls.is_null(row))
                    || (refuses_codes && is_code(texts.value(row))))
        };
        let Some(row) = (0..texts.len()).find(is_misread) else { return Ok(values) };
        let fault = CsvFault::Value {
            column: field.name().clone(),
            value: texts.value(row).trim_matches('\'').to_owned(),
            wanted: field.data_type().clone(),
        };
        Err(self.rows.error(lines[row], fault).into())
    }
}
