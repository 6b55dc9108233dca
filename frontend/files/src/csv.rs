//! Delimited text.
//!
//! A file's bytes pass through these steps, for inference and for scans alike:
//!
//! 1. [`bytes`] fetches, decompresses and decodes them.
//! 2. [`layout`] finds the delimiter and the header in the first lines, anew for each file.
//! 3. [`tidy`] drops what is not data, and refuses broken quoting, which parsers pass over.
//! 4. [`rows`] gives rows of the right length.
//! 5. [`survey`] finds the columns' types from them, or [`columns`] makes arrays of those types.
//!
//! A file is read in parts only once a pass over it has shown that no value holds a line break.

mod bytes;
mod columns;
mod dialect;
mod format;
mod inference;
mod layout;
mod rows;
mod source;
mod survey;
mod tidy;
mod values;

pub use self::dialect::Dialect;
pub(crate) use self::dialect::OPTIONS;
pub use self::format::CsvFormat;
pub use self::source::CsvSource;
