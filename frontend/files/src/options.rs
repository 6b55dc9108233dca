//! Reader options, whose keys may be spelled as in Spark, in DataFusion or in the manual.

use std::str::FromStr;

use datafusion::common::parsers::CompressionTypeVariant as Compression;

use crate::FileError;
use crate::file_type::Format;

/// Each option's name, and its other names.
const ALIASES: [(&str, &[&str]); 9] = [
    ("header", &["has_header"]),
    ("delimiter", &["sep", "delim"]),
    ("terminator", &["lineSep"]),
    ("encoding", &["charset"]),
    ("skip_rows", &["skip"]),
    ("trim", &["ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace"]),
    ("multiline", &["newlines_in_values"]),
    ("infer_rows", &["schema_infer_max_rec"]),
    ("timestamp_format", &["datetime_format"]),
];

/// The options that nothing has taken yet.
pub(crate) struct Options(Vec<(String, String)>);

impl Options {
    pub fn new(given: &[(String, String)]) -> Self {
        let bare = |key: &str| key.strip_prefix("format.").unwrap_or(key).to_owned();
        Self(given.iter().map(|(key, value)| (bare(key), value.clone())).collect())
    }

    /// The last value of an option.
    pub fn text(&mut self, name: &str) -> Option<String> {
        let aliases = ALIASES.iter().filter(|(own, _)| *own == name).flat_map(|(_, all)| *all);
        let names: Vec<_> = aliases.chain([&name]).map(|name| plain(name)).collect();
        let taken = self.0.extract_if(.., |(key, _)| names.contains(&plain(key)));
        taken.last().map(|(_, value)| value)
    }

    pub fn take<T>(
        &mut self,
        name: &str,
        accepted: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, FileError> {
        let Some(value) = self.text(name) else { return Ok(None) };
        match parse(&value) {
            Some(parsed) => Ok(Some(parsed)),
            None => Err(FileError::InvalidOption { key: name.to_owned(), value, accepted }),
        }
    }

    pub fn flag(&mut self, name: &str) -> Result<Option<bool>, FileError> {
        self.take(name, "true or false", |value| value.to_ascii_lowercase().parse().ok())
    }

    pub fn count(&mut self, name: &str) -> Result<Option<usize>, FileError> {
        self.take(name, "a whole number", |value| value.parse().ok())
    }

    /// The inner `None` is an empty value.
    pub fn character(&mut self, name: &str) -> Result<Option<Option<u8>>, FileError> {
        self.take(name, r"one ASCII character, or \t for a tab", |value| match value.as_bytes() {
            [] => Some(None),
            [byte] => Some(Some(*byte)),
            br"\t" => Some(Some(b'\t')),
            br"\n" => Some(Some(b'\n')),
            br"\r" => Some(Some(b'\r')),
            br"\\" => Some(Some(b'\\')),
            // DataFusion takes a character's number too.
            _ => value.parse().ok().filter(u8::is_ascii).map(Some),
        })
    }

    pub fn compression(&mut self) -> Result<Option<Compression>, FileError> {
        self.take("compression", "gzip, bzip2, xz, zstd or none", |value| match value {
            "none" => Some(Compression::UNCOMPRESSED),
            other => Compression::from_str(other).ok(),
        })
    }

    /// How many rows types are inferred from. By default all: a key that a sample lacked would be
    /// dropped, and a type that it missed would fail a query.
    pub fn infer_rows(&mut self) -> Result<usize, FileError> {
        Ok(self.count("infer_rows")?.unwrap_or(usize::MAX))
    }

    /// Hands the rest to DataFusion's `set`, which refuses those that it does not know.
    pub fn finish(
        self,
        format: Format,
        known: &'static str,
        mut set: impl FnMut(&str, &str) -> bool,
    ) -> Result<(), FileError> {
        for (key, value) in self.0 {
            if !set(&key, &value) {
                return Err(FileError::UnknownOption { key, value, format: format.name(), known });
            }
        }
        Ok(())
    }
}

fn plain(key: &str) -> String {
    key.to_ascii_lowercase().replace('_', "")
}
