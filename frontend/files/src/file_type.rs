//! The format that a file's extension stands for.

use datafusion::common::parsers::CompressionTypeVariant as Compression;

pub(crate) const KNOWN_EXTENSIONS: &str = ".parquet, .arrow, .arrows or .feather, or else .csv, \
    .tsv, .json, .jsonl or .ndjson with an optional .gz, .bz2, .xz or .zst";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Parquet,
    Arrow,
    Csv,
    Json,
}

impl Format {
    /// The format with this name or extension, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "parquet" => Some(Self::Parquet),
            "arrow" | "arrows" | "feather" => Some(Self::Arrow),
            "csv" | "tsv" => Some(Self::Csv),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Arrow => "arrow",
            Self::Csv => "csv",
            Self::Json => "json",
        }
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Json)
    }
}

pub(crate) struct FileType {
    /// As the file spells it, such as `.CSV.gz`. Empty if the format is unknown.
    pub extension: String,
    pub format: Option<Format>,
    pub compression: Compression,
    pub has_tabs: bool,
}

impl FileType {
    pub fn of(file_name: &str) -> Self {
        let lower = file_name.to_ascii_lowercase();
        let (rest, compression) = match lower.rsplit_once('.') {
            Some((rest, "gz")) => (rest, Compression::GZIP),
            Some((rest, "bz2")) => (rest, Compression::BZIP2),
            Some((rest, "xz")) => (rest, Compression::XZ),
            Some((rest, "zst")) => (rest, Compression::ZSTD),
            _ => (lower.as_str(), Compression::UNCOMPRESSED),
        };
        let (stem, extension) = rest.rsplit_once('.').unwrap_or_default();
        let format = Format::named(extension)
            .filter(|format| format.is_text() || !compression.is_compressed());
        let has_tabs = extension == "tsv";
        let extension = format.map_or("", |_| &file_name[stem.len()..]).to_owned();
        Self { extension, format, compression, has_tabs }
    }
}
