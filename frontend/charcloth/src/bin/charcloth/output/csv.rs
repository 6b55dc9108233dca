//! CSV. Arrow's own writer refuses nested types, and prints NULL and empty text alike.

use datafusion::arrow::error::ArrowError;
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::arrow::util::display::ArrayFormatter;
use datafusion::common::DFSchema;

use super::{Printer, VALUE_FORMAT};

pub struct Csv;

impl Csv {
    pub fn with_header(columns: &DFSchema, text: &mut Vec<u8>) -> Self {
        for field in columns.fields() {
            write_field(field.name(), text);
            text.push(b',');
        }
        end_row(text);
        Self
    }
}

impl Printer for Csv {
    fn batch(&mut self, batch: RecordBatch, text: &mut Vec<u8>) -> Result<(), ArrowError> {
        let mut columns = Vec::with_capacity(batch.num_columns());
        for column in batch.columns() {
            let values = ArrayFormatter::try_new(column, &VALUE_FORMAT)?;
            columns.push((values, column.logical_nulls()));
        }
        let mut value = String::new();
        for row in 0..batch.num_rows() {
            for (values, nulls) in &columns {
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    value.clear();
                    values.value(row).write(&mut value)?;
                    write_field(&value, text);
                }
                text.push(b',');
            }
            end_row(text);
        }
        Ok(())
    }
}

fn write_field(value: &str, text: &mut Vec<u8>) {
    if value.is_empty() || value.contains([',', '"', '\n', '\r']) {
        text.push(b'"');
        text.extend(value.replace('"', "\"\"").bytes());
        text.push(b'"');
    } else {
        text.extend(value.bytes());
    }
}

/// Replaces the comma after the last field.
fn end_row(text: &mut Vec<u8>) {
    text.pop();
    text.push(b'\n');
}
