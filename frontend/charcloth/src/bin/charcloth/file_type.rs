//! The format that a file's extension stands for.

use std::sync::Arc;

use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::arrow::ArrowFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::json::JsonFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::execution::SessionState;

pub const KNOWN_EXTENSIONS: &str = ".parquet, .arrow, .arrows or .feather, or else .csv, .tsv, \
    .json, .jsonl or .ndjson with an optional .gz, .bz2, .xz or .zst";

/// Types come from every row: a column or key that the sample lacked would be read as NULL.
const ROWS_TO_INFER_FROM: usize = usize::MAX;

pub struct FileType {
    /// As the file spells it, such as `.CSV.gz`.
    pub extension: String,
    layout: Layout,
    compression: FileCompressionType,
}

enum Layout {
    Parquet,
    Arrow,
    Delimited(u8),
    JsonLines,
}

impl FileType {
    pub fn of(file_name: &str) -> Option<Self> {
        let lower = file_name.to_ascii_lowercase();
        let (rest, compression) = match lower.rsplit_once('.')? {
            (rest, "gz") => (rest, FileCompressionType::GZIP),
            (rest, "bz2") => (rest, FileCompressionType::BZIP2),
            (rest, "xz") => (rest, FileCompressionType::XZ),
            (rest, "zst") => (rest, FileCompressionType::ZSTD),
            _ => (lower.as_str(), FileCompressionType::UNCOMPRESSED),
        };
        let (stem, extension) = rest.rsplit_once('.')?;
        let layout = match (extension, compression.is_compressed()) {
            ("parquet", false) => Layout::Parquet,
            ("arrow" | "arrows" | "feather", false) => Layout::Arrow,
            ("csv", _) => Layout::Delimited(b','),
            ("tsv", _) => Layout::Delimited(b'\t'),
            ("json" | "jsonl" | "ndjson", _) => Layout::JsonLines,
            _ => return None,
        };
        Some(Self { extension: file_name[stem.len()..].to_owned(), layout, compression })
    }

    pub fn is_delimited(&self) -> bool {
        matches!(self.layout, Layout::Delimited(_))
    }

    pub fn format(&self, state: &SessionState) -> Arc<dyn FileFormat> {
        match self.layout {
            Layout::Parquet => {
                Arc::new(ParquetFormat::new().with_options(state.default_table_options().parquet))
            }
            Layout::Arrow => Arc::new(ArrowFormat),
            Layout::Delimited(delimiter) => Arc::new(
                CsvFormat::default()
                    .with_delimiter(delimiter)
                    // Otherwise a large file is split at line breaks, quoted or not.
                    .with_newlines_in_values(true)
                    .with_schema_infer_max_rec(ROWS_TO_INFER_FROM)
                    .with_file_compression_type(self.compression),
            ),
            Layout::JsonLines => Arc::new(
                JsonFormat::default()
                    .with_schema_infer_max_rec(ROWS_TO_INFER_FROM)
                    .with_file_compression_type(self.compression),
            ),
        }
    }
}
