//! Parquet, CSV, JSON and Arrow files as DataFusion tables, as people really save them.
//!
//! Every way of naming files becomes a [`Files`], whose [`open`](Files::open) lists them, settles
//! their format, columns and partitions, and gives a listing table. Delimited text has a reader of
//! its own, [`CsvFormat`]; the other formats are read by DataFusion.

mod copy;
mod csv;
mod error;
mod factory;
mod file_type;
mod files;
mod listing;
mod open;
mod options;
mod sources;

pub use self::copy::follow_extension;
pub use self::csv::{CsvFormat, CsvSource, Dialect};
pub use self::error::{CsvFault, FileError};
pub use self::factory::install;
pub use self::files::Files;
pub use self::sources::{reads_json_lines, renewed_source};
