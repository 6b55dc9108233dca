//! Prints a query's rows as they are produced.

mod csv;
mod json;
mod table;

use std::io::{self, Write};

use clap::ValueEnum;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::arrow::util::display::FormatOptions;
use datafusion::common::DFSchema;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

use crate::failure::Failure;

const VALUE_FORMAT: FormatOptions = FormatOptions::new().with_null("NULL");

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

/// Turns one result into text.
trait Printer: Send {
    fn batch(&mut self, batch: RecordBatch, text: &mut Vec<u8>) -> Result<(), ArrowError>;

    fn finish(&mut self, _text: &mut Vec<u8>) -> Result<(), ArrowError> {
        Ok(())
    }
}

/// Writes once a batch, and nothing for a query that fails before its first row.
pub async fn print(
    format: Format,
    columns: &DFSchema,
    mut batches: SendableRecordBatchStream,
) -> Result<(), Failure> {
    let mut text = Vec::new();
    let mut printer: Box<dyn Printer> = match format {
        Format::Table => Box::new(table::Table::new(columns)),
        Format::Csv => Box::new(csv::Csv::with_header(columns, &mut text)),
        Format::Json => Box::new(json::JsonLines::new(columns)),
    };
    while let Some(batch) = batches.try_next().await? {
        if batch.num_rows() > 0 {
            printer.batch(batch, &mut text)?;
            flush(&mut text)?;
            // A ready stream yields too seldom for Ctrl-C to stop the printing.
            tokio::task::yield_now().await;
        }
    }
    printer.finish(&mut text)?;
    flush(&mut text)
}

/// The text is whole lines, which standard output passes on at once.
fn flush(text: &mut Vec<u8>) -> Result<(), Failure> {
    io::stdout().write_all(text).map_err(Failure::of_output)?;
    text.clear();
    Ok(())
}
