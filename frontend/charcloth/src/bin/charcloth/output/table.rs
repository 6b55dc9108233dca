//! A table for people to read.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::error::ArrowError;
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::arrow::util::pretty::pretty_format_batches_with_options;
use datafusion::common::DFSchema;

use super::{Printer, VALUE_FORMAT};

/// Widths depend on every row, so a long result is printed as a run of tables at least this long.
const PAGE_ROWS: usize = 1000;

pub struct Table {
    page: Vec<RecordBatch>,
    rows: usize,
}

impl Table {
    pub fn new(columns: &DFSchema) -> Self {
        // A result without rows still has its heading.
        let heading = RecordBatch::new_empty(Arc::clone(columns.inner()));
        Self { page: vec![heading], rows: 0 }
    }
}

impl Printer for Table {
    fn batch(&mut self, batch: RecordBatch, text: &mut Vec<u8>) -> Result<(), ArrowError> {
        self.rows += batch.num_rows();
        self.page.push(batch);
        if self.rows >= PAGE_ROWS {
            self.finish(text)?;
        }
        Ok(())
    }

    fn finish(&mut self, text: &mut Vec<u8>) -> Result<(), ArrowError> {
        if !self.page.is_empty() {
            let table = pretty_format_batches_with_options(&self.page, &VALUE_FORMAT)?;
            writeln!(text, "{table}")?;
        }
        self.page.clear();
        self.rows = 0;
        Ok(())
    }
}
