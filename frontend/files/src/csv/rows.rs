//! The rows of a file, or of a part of it, each of the right length.

use std::io::{Cursor, Read};
use std::ops::Range;

use csv::{ErrorKind, Reader, StringRecord};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;

use super::bytes::{Bytes, File, blocking};
use super::layout::Layout;
use super::tidy::{Punctuation, Tidy, parser};
use crate::{CsvFault, FileError};

const STEP_BYTES: usize = 64 << 10;

pub(super) struct Rows {
    pub file: File,
    pub layout: Layout,
    /// How many fields are the table's. Any others must be empty.
    pub columns: usize,
    pub is_transcoded: bool,
    pub row: StringRecord,
    parser: Reader<Tidy<Bytes>>,
    /// Where in the file its lines are counted from.
    offset: u64,
}

impl Rows {
    /// The rows that begin in `range`. The file is checked against the table's `schema`, if known.
    pub async fn open(
        file: File,
        range: Option<Range<u64>>,
        schema: Option<SchemaRef>,
    ) -> Result<Self> {
        let (text, columns) = (file.text().await?, schema.as_ref().map(|all| all.fields().len()));
        let layout = Layout::of(&text.head, &file.dialect, columns);
        let has_nul = layout.names.iter().any(|name| name.contains('\0'));
        // The head is all in the first part, so that no other meets the header.
        let past_head =
            |offset: u64| if offset == 0 { 0 } else { offset.max(text.head.len() as u64) };
        let range = range.map(|range| past_head(range.start)..past_head(range.end));
        let offset = range.as_ref().map_or(0, |range| range.start);
        let bytes = match range {
            Some(range) => file.lines_in(range).await?,
            None => Box::new(Cursor::new(text.head).chain(text.rest)),
        };
        let skip_rows = if offset == 0 { layout.marks.skip_rows } else { 0 };
        let mut rows = Self {
            parser: parser(
                bytes,
                STEP_BYTES,
                Punctuation { skip_rows, ..layout.marks },
                &file.dialect,
            ),
            columns: columns.unwrap_or(layout.fields),
            is_transcoded: text.is_transcoded,
            row: StringRecord::new(),
            file,
            layout,
            offset,
        };
        blocking(move || {
            if has_nul {
                return Err(rows.error(1, CsvFault::Encoding));
            }
            if offset == 0 && rows.file.dialect.header {
                while rows.read()? && rows.is_empty() {}
                if let Some(schema) = schema.filter(|_| rows.file.dialect.is_inferred) {
                    rows.check_header(schema.fields().iter().map(|f| f.name().clone()).collect())?;
                }
            }
            Ok(rows)
        })
        .await
    }

    /// Columns are read by position, so a file that names others must not be read.
    pub fn check_header(&self, expected: Vec<String>) -> Result<(), FileError> {
        let dialect = &self.file.dialect;
        let found = self.layout.column_names(dialect);
        let unnamed = (found.len()..expected.len()).map(|place| dialect.unnamed(place));
        if self.layout.names.is_empty() || found.iter().cloned().chain(unnamed).eq(expected.clone())
        {
            return Ok(());
        }
        Err(self
            .error(self.layout.marks.skip_rows as u64 + 1, CsvFault::Header { expected, found }))
    }

    /// Moves to the next row, if there is one. It may be shorter than `columns`.
    pub fn advance(&mut self) -> Result<bool, FileError> {
        let (fields, skips_empty) = (self.layout.fields, self.file.dialect.skip_empty_rows);
        while self.read()? {
            let found = self.row.len();
            let is_whole = found == fields && (fields == self.columns || self.fits_columns());
            let is_truncated = self.file.dialect.truncated_rows && found <= self.columns;
            if (found != fields || skips_empty == Some(true)) && self.is_empty() {
                continue;
            }
            if is_whole || is_truncated {
                return Ok(true);
            }
            let expected = if found == fields { self.columns } else { fields };
            return Err(self.error(self.line(), CsvFault::Fields { expected, found }));
        }
        Ok(false)
    }

    fn fits_columns(&self) -> bool {
        self.row.len() > self.columns && self.row.iter().skip(self.columns).all(is_blank)
    }

    pub fn is_empty(&self) -> bool {
        is_blank(self.row.as_slice())
    }

    fn read(&mut self) -> Result<bool, FileError> {
        let line = self.parser.position().line();
        self.parser.read_record(&mut self.row).map_err(|error| match error.into_kind() {
            ErrorKind::Io(cause) => match cause.downcast() {
                Ok(fault) => self.error(line, fault),
                Err(cause) => FileError::unreadable(self.file.name(), cause),
            },
            _ => self.error(self.line(), CsvFault::Encoding),
        })
    }

    /// The line on which the row ends.
    pub fn line(&self) -> u64 {
        (self.parser.position().line() - 1).max(1)
    }

    /// Whether every row so far has been one line.
    pub fn are_lines(&self) -> bool {
        !self.parser.get_ref().has_quoted_breaks
    }

    pub fn error(&self, line: u64, fault: CsvFault) -> FileError {
        let place = match self.offset {
            0 => format!("line {line}"),
            offset => format!("line {line} after byte {offset}"),
        };
        FileError::Csv { file: self.file.name().to_owned(), place, fault }
    }
}

fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_whitespace())
}
