//! Why files cannot be read as a table.

use std::error::Error;

use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use crate::file_type::KNOWN_EXTENSIONS;

/// An error about files. It travels inside a [`DataFusionError`]; [`FileError::of`] finds it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// Nothing is at a path.
    #[error("no such file, or no files there: {0}")]
    Missing(String),
    /// A glob has a wildcard in the name of a folder.
    #[error(
        "nothing matches {0}: a glob matches the names of files, and key=value folders are \
         searched without one"
    )]
    FolderGlob(String),
    /// A URL has a part that would not be sent.
    #[error("a URL with a query or a fragment cannot be read; download {0} first")]
    Query(String),
    /// The paths are in more than one store.
    #[error("all of a table's files must be in the same object store, but {0} and {1} are not")]
    MixedStores(String, String),
    /// The files have no columns.
    #[error("there is no data in {0}")]
    Empty(String),
    /// A file's name does not say what it holds.
    #[error(
        "{0} has an unknown extension; expected {KNOWN_EXTENSIONS}, or the option format. Unpack a .zip first"
    )]
    UnknownExtension(String),
    /// The files are of more than one type.
    #[error("there are both {0} and {1} files; choose with a glob such as '*{0}'")]
    MixedExtensions(String, String),
    /// The files are not all in the same `key=value` folders.
    #[error("{0} is not in folders for the partition columns {1:?}, as other files are")]
    MixedPartitions(String, Vec<String>),
    /// The files give a column two types.
    #[error("the files disagree: {0}; declare the columns' types")]
    MixedSchemas(#[source] ArrowError),
    /// The format has no such option.
    #[error("{format} files have no option {key} that can be '{value}'; theirs are {known}")]
    UnknownOption {
        /// What was given.
        key: String,
        /// Its value.
        value: String,
        /// The files' format.
        format: &'static str,
        /// The format's options.
        known: &'static str,
    },
    /// An option was given a value that it does not accept.
    #[error("the option {key} cannot be '{value}': expected {accepted}")]
    InvalidOption {
        /// The option.
        key: String,
        /// What it was given.
        value: String,
        /// What it accepts.
        accepted: &'static str,
    },
    /// A written file would not be read back as it was meant.
    #[error("cannot insert into a CSV table with the option {0}; use COPY to write other files")]
    Unwritable(&'static str),
    /// Delimited text is not what its options and columns say.
    #[error("{file}, {place}: {fault}")]
    Csv {
        /// The file's name.
        file: String,
        /// The line.
        place: String,
        /// What is wrong there.
        fault: CsvFault,
    },
    /// A file could not be fetched, decompressed or decoded.
    #[error("{file}: {source}{advice}")]
    Unreadable {
        /// The file's name.
        file: String,
        /// The reader's reason.
        source: Box<dyn Error + Send + Sync>,
        /// What may cure it.
        advice: &'static str,
    },
}

/// What is wrong with a line of delimited text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CsvFault {
    /// The bytes are in another encoding.
    #[error("the text is not UTF-8; give an option such as encoding=windows-1252 or utf-16le")]
    Encoding,
    /// A row is longer or shorter than the others.
    #[error(
        "expected {expected} fields, found {found}; quote values that hold the delimiter, or give \
         the option delimiter, skip_rows for lines above the header, or truncated_rows=true for \
         short rows"
    )]
    Fields {
        /// How many the table has.
        expected: usize,
        /// How many the row has.
        found: usize,
    },
    /// A quoted value runs to the end of the file.
    #[error("a quote is never closed; {QUOTING}")]
    OpenQuote,
    /// A quoted value goes on after its closing quote.
    #[error("text follows a closing quote; {QUOTING}")]
    AfterQuote,
    /// A file names other columns than its table has.
    #[error("the header differs from the table's: expected {expected:?}, found {found:?}")]
    Header {
        /// The table's columns.
        expected: Vec<String>,
        /// The file's.
        found: Vec<String>,
    },
    /// A value does not have its column's type.
    #[error(
        "{value:?} in the column {column} is no {wanted}; give the option null_value, decimal or \
         date_format, or define the table again with another type"
    )]
    Value {
        /// The column.
        column: String,
        /// The text.
        value: String,
        /// The column's type.
        wanted: DataType,
    },
}

const QUOTING: &str =
    r#"give the option escape=\ if quotes are written as \", or quote='' if none is special"#;

impl FileError {
    /// The error about files inside `error`, if it has one.
    pub fn of(error: &DataFusionError) -> Option<&Self> {
        std::iter::successors(error.source(), |&cause| cause.source())
            .find_map(|cause| cause.downcast_ref())
    }

    pub(crate) fn unreadable(file: &str, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Unreadable { file: file.to_owned(), source: source.into(), advice: "" }
    }
}

impl From<FileError> for DataFusionError {
    fn from(error: FileError) -> Self {
        Self::External(Box::new(error))
    }
}
