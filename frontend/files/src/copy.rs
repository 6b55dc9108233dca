//! Has `COPY` write what its target's name says, so that the file can be read again.

use datafusion::sql::parser::CopyToStatement;
use datafusion::sql::sqlparser::ast::Value;

use crate::file_type::{FileType, Format};

/// Fills in the format, compression and delimiter that a target such as `out.tsv.gz` stands for,
/// where the statement gives none.
pub fn follow_extension(copy: &mut CopyToStatement) {
    let target = FileType::of(&copy.target);
    if copy.stored_as.is_none() {
        copy.stored_as = target.format.map(|format| format.name().to_uppercase());
    }
    let format = copy.stored_as.as_deref().and_then(Format::named);
    let mut suggest = |key: &str, value: String| {
        let is_key = |given: &str| given.to_ascii_lowercase().trim_start_matches("format.") == key;
        if !copy.options.iter().any(|(given, _)| is_key(given)) {
            copy.options.push((format!("format.{key}"), Value::SingleQuotedString(value)));
        }
    };
    if format.is_some_and(Format::is_text) && target.compression.is_compressed() {
        suggest("compression", target.compression.to_string());
    }
    if format == Some(Format::Csv) && target.has_tabs {
        suggest("delimiter", "\t".to_owned());
    }
}
