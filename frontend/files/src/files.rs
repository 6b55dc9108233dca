//! Which files to read, and how.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::config::CsvOptions;
use datafusion::datasource::file_format::DEFAULT_SCHEMA_INFER_MAX_RECORD;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::logical_expr::SortExpr;
use datafusion::prelude::{CsvReadOptions, JsonReadOptions};

use crate::listing::Location;

/// A file, a folder or a glob, with the options to read it by.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Files {
    pub(crate) locations: Vec<Location>,
    pub(crate) options: Vec<(String, String)>,
    /// The columns, if they are declared. It may hold the partition columns too.
    pub(crate) schema: Option<Schema>,
    /// `None` takes them from the folders.
    pub(crate) partitions: Option<Vec<(String, DataType)>>,
    /// The type of those that are not declared, in place of `Utf8View`.
    pub(crate) partition_type: Option<DataType>,
    pub(crate) order: Vec<Vec<SortExpr>>,
    /// What the files' names must end in, in place of the extension that they share.
    pub(crate) suffix: Option<String>,
    /// Whether a folder's files count whatever their extensions.
    pub(crate) takes_any_file: bool,
    pub(crate) has_spark_defaults: bool,
}

impl Files {
    /// The files at a path or URL. Their extension gives the format, unless the option `format` does.
    pub fn at(path: impl Into<String>) -> Self {
        Self { locations: vec![Location::Text(path.into())], ..Self::default() }
    }

    /// Gives a reader option, such as `delimiter`. Spark's and DataFusion's spellings serve too.
    pub fn option(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.options.push((key.into(), value.to_string()));
        self
    }

    /// Declares the columns, which are otherwise inferred.
    pub fn schema(self, schema: Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// As in Spark, a CSV has no header unless an option says so, and its columns are then `_c0`,
    /// `_c1` and so on.
    pub fn with_spark_defaults(self) -> Self {
        Self { has_spark_defaults: true, ..self }
    }

    /// CSV files, by DataFusion's options. One that is at its default counts as not given.
    pub fn csv(urls: Vec<ListingTableUrl>, given: CsvReadOptions<'_>) -> Self {
        let usual = CsvOptions::default();
        let characters = [
            ("delimiter", Some(given.delimiter).filter(|&byte| byte != usual.delimiter)),
            ("quote", Some(given.quote)),
            ("escape", given.escape),
            ("comment", given.comment),
            ("terminator", given.terminator),
        ];
        let files = Self {
            schema: given.schema.cloned(),
            partitions: Some(given.table_partition_cols),
            order: given.file_sort_order,
            ..Self::text(urls, "csv", given.file_extension)
        };
        (characters.into_iter())
            .fold(files, |files, (key, byte)| files.optional(key, byte.map(char::from)))
            .limited(given.file_compression_type, given.schema_infer_max_records)
            .option("header", given.has_header)
            .option("multiline", given.newlines_in_values)
            .option("truncated_rows", given.truncated_rows)
            .optional("null_regex", given.null_regex)
    }

    /// JSON files, by DataFusion's options. One that is at its default counts as not given.
    pub fn json(urls: Vec<ListingTableUrl>, given: JsonReadOptions<'_>) -> Self {
        let files = Self {
            schema: given.schema.cloned(),
            partitions: Some(given.table_partition_cols),
            order: given.file_sort_order,
            ..Self::text(urls, "json", given.file_extension)
        };
        files
            .limited(given.file_compression_type, given.schema_infer_max_records)
            .option("newline_delimited", given.newline_delimited)
    }

    fn text(urls: Vec<ListingTableUrl>, format: &str, extension: &str) -> Self {
        let locations = urls.into_iter().map(|url| Location::Url(Box::new(url))).collect();
        let suffix = (extension.strip_prefix('.') != Some(format)).then(|| extension.to_owned());
        Self { locations, suffix, ..Self::default() }.option("format", format)
    }

    fn limited(self, compression: FileCompressionType, rows: usize) -> Self {
        let compression = Some(compression.get_variant()).filter(|kind| kind.is_compressed());
        self.optional("compression", compression)
            .optional("infer_rows", Some(rows).filter(|&n| n != DEFAULT_SCHEMA_INFER_MAX_RECORD))
    }

    fn optional(self, key: &str, value: Option<impl ToString>) -> Self {
        value.into_iter().fold(self, |files, value| files.option(key, value))
    }
}
