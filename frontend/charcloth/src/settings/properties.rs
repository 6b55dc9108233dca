//! Files in the format of `spark-defaults.conf`.

use std::fs;
use std::path::Path;

use crate::{Error, Result};

/// Each line is a comment, or a key, then spaces, `=` or `:`, then a value. A backslash at the end
/// of a line continues it.
pub(crate) fn read(path: &Path) -> Result<Vec<(String, String)>> {
    let text = fs::read_to_string(path)
        .map_err(|source| Error::PropertiesFile { path: path.to_owned(), source })?;
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut pairs = Vec::new();
    while let Some(first) = lines.find(|line| !line.is_empty() && !line.starts_with(['#', '!'])) {
        let mut line = first.to_owned();
        while line.ends_with('\\') {
            line.pop();
            line.extend(lines.next());
        }
        let key_end = line.find([' ', '\t', '=', ':']).unwrap_or(line.len());
        let (key, rest) = line.split_at(key_end);
        let rest = rest.trim_start();
        let value = rest.strip_prefix(['=', ':']).unwrap_or(rest);
        pairs.push((key.to_owned(), value.trim_start().to_owned()));
    }
    Ok(pairs)
}
