//! The options of delimited text.

use chrono::format::StrftimeItems;
use datafusion::common::parsers::CompressionTypeVariant as Compression;
use encoding_rs::Encoding;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::file_type::FileType;
use crate::options::Options;
use crate::{FileError, Files};

pub(crate) const OPTIONS: &str = "format, compression, header, delimiter, quote, escape, comment, \
    terminator, skip_rows, encoding, trim, null_value, null_regex, decimal, date_format, \
    timestamp_format, truncated_rows, skip_empty_rows, multiline, infer_schema, infer_rows";

/// How a table's delimited text is read. Equal dialects give equal rows from the same files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    pub(super) header: bool,
    /// Found in each file if `None`, as `skip_rows` and `trim` are.
    pub(super) delimiter: Option<u8>,
    /// What the extension suggests.
    pub(super) usual_delimiter: u8,
    pub(super) quote: Option<u8>,
    pub(super) escape: Option<u8>,
    pub(super) comment: Option<u8>,
    /// `None` is LF, CRLF or CR.
    pub(super) terminator: Option<u8>,
    pub(super) skip_rows: Option<usize>,
    pub(super) encoding: Option<String>,
    pub(super) trim: Option<bool>,
    pub(super) null_value: Option<String>,
    pub(super) null_regex: Option<String>,
    /// `None` allows no marks between thousands. Inference may settle it, and `skip_empty_rows`.
    pub(super) decimal: Option<Decimal>,
    pub(super) date_format: Option<String>,
    pub(super) timestamp_format: Option<String>,
    pub(super) truncated_rows: bool,
    pub(super) skip_empty_rows: Option<bool>,
    pub(super) multiline: bool,
    pub(super) infer_rows: usize,
    /// Whether the table's columns came from the files, which must then go on agreeing with them.
    pub(super) is_inferred: bool,
    pub(super) has_spark_names: bool,
    #[serde(with = "compression")]
    pub(super) compression: Compression,
}

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Decimal {
    Point,
    Comma,
}

impl Dialect {
    pub(crate) fn read(
        options: &mut Options,
        kind: &FileType,
        usually_has_header: bool,
        files: &Files,
    ) -> Result<Self, FileError> {
        let failfast = |mode: &str| mode.eq_ignore_ascii_case("FAILFAST").then_some(());
        options.take("mode", "FAILFAST, since a malformed row is always an error", failfast)?;
        let (infers, rows) = (options.flag("infer_schema")?.unwrap_or(true), options.infer_rows()?);
        let quote = options.character("quote")?.unwrap_or(Some(b'"'));
        let mut pattern = |name| options.take(name, "a pattern such as %d/%m/%Y", time_pattern);
        let (date_format, timestamp_format) =
            (pattern("date_format")?, pattern("timestamp_format")?);
        Ok(Self {
            header: (options.flag("header")?)
                .unwrap_or(usually_has_header && !files.has_spark_defaults),
            delimiter: options.character("delimiter")?.flatten(),
            usual_delimiter: if kind.has_tabs { b'\t' } else { b',' },
            quote,
            // Doubled quotes are always understood.
            escape: options.character("escape")?.flatten().filter(|&escape| Some(escape) != quote),
            comment: options.character("comment")?.flatten(),
            terminator: options.character("terminator")?.flatten(),
            skip_rows: options.count("skip_rows")?,
            encoding: options.take("encoding", "a name such as windows-1252", |label| {
                Some(Encoding::for_label_no_replacement(label.as_bytes())?.name().to_owned())
            })?,
            trim: options.flag("trim")?,
            null_value: options.text("null_value"),
            null_regex: options.take("null_regex", "a regular expression", |text| {
                Regex::new(text).ok().map(|_| text.to_owned())
            })?,
            decimal: options.take("decimal", "'.' or ','", |mark| match mark {
                "." => Some(Decimal::Point),
                "," => Some(Decimal::Comma),
                _ => None,
            })?,
            date_format,
            timestamp_format,
            truncated_rows: options.flag("truncated_rows")?.unwrap_or(false),
            skip_empty_rows: options.flag("skip_empty_rows")?,
            multiline: options.flag("multiline")?.unwrap_or(false),
            infer_rows: if infers { rows } else { 0 },
            is_inferred: files.schema.is_none(),
            has_spark_names: files.has_spark_defaults,
            compression: kind.compression,
        })
    }

    pub(super) fn encoding(&self) -> Option<&'static Encoding> {
        let encoding = Encoding::for_label(self.encoding.as_ref()?.as_bytes());
        // A decoder would replace what is malformed, where the parser refuses it.
        encoding.filter(|&encoding| encoding != encoding_rs::UTF_8)
    }

    /// Whether a row of a file may be found by looking for a line feed in its bytes.
    pub(super) fn allows_parts(&self) -> bool {
        !self.multiline
            && !self.compression.is_compressed()
            && self.terminator.is_none()
            && self.encoding().is_none()
    }

    /// The name of the column at `place`, if no header gives it one.
    pub(super) fn unnamed(&self, place: usize) -> String {
        if self.has_spark_names { format!("_c{place}") } else { format!("column_{}", place + 1) }
    }
}

/// A pattern of strftime's, from one of those or one of Spark's, such as `dd/MM/yyyy`.
fn time_pattern(text: &str) -> Option<String> {
    const SPARK: [(&str, &str); 14] = [
        ("yyyy", "%Y"),
        ("yy", "%y"),
        ("MMMM", "%B"),
        ("MMM", "%b"),
        ("MM", "%m"),
        ("M", "%m"),
        ("dd", "%d"),
        ("d", "%d"),
        ("HH", "%H"),
        ("H", "%H"),
        ("mm", "%M"),
        ("ss", "%S"),
        (".SSS", "%.3f"),
        ("'T'", "T"),
    ];
    if text.contains('%') {
        return StrftimeItems::new(text).parse().ok().map(|_| text.to_owned());
    }
    let (mut pattern, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let literal = &rest[..first.len_utf8()];
        let known = SPARK.into_iter().find(|(spark, _)| rest.starts_with(spark));
        let (from, to) = known.or((!first.is_ascii_alphabetic()).then_some((literal, literal)))?;
        pattern += to;
        rest = &rest[from.len()..];
    }
    Some(pattern)
}

mod compression {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Compression;

    pub fn serialize<S: Serializer>(kind: &Compression, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&kind.to_string())
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Compression, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}
