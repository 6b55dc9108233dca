//! A statement's error, with the line at fault and a mark beneath the place.

use datafusion::common::{Location, Span};
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use unicode_width::UnicodeWidthStr;

use crate::script::Statement;

/// How many characters of a long line are shown on either side of the place.
const CONTEXT: usize = 60;

pub fn describe(error: &DataFusionError, statement: &Statement) -> String {
    let (message, span) = match (error, error.find_root()) {
        // DataFusion would call Charcloth's own errors external.
        (DataFusionError::External(cause), _) => (cause.to_string(), None),
        (_, DataFusionError::SQL(cause, _)) => syntax_error(cause, &statement.sql),
        _ => (error.to_string(), error.diagnostic().and_then(|diagnostic| diagnostic.span)),
    };
    match span.and_then(|span| excerpt(statement, span)) {
        Some(excerpt) => format!("{message}\n{excerpt}"),
        None => message,
    }
}

/// The parser gives the place only as the end of its message.
fn syntax_error(error: &ParserError, sql: &str) -> (String, Option<Span>) {
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
        let setting = "datafusion.sql_parser.recursion_limit";
        return (
            format!("the statement is nested too deeply; flatten it, or raise {setting}"),
            None,
        );
    };
    let stated = text.rsplit_once(" at Line: ").and_then(|(message, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((message, Location { line: line.parse().ok()?, column: column.parse().ok()? }))
    });
    let at_the_end = || {
        let (line, last) = (1..).zip(sql.split('\n')).last()?;
        let column = last.chars().count() as u64 + 1;
        text.ends_with("found: EOF").then_some((text.as_str(), Location { line, column }))
    };
    match stated.or_else(at_the_end) {
        Some((message, place)) => (message.to_owned(), Some(Span::new(place, place))),
        None => (text.clone(), None),
    }
}

fn excerpt(statement: &Statement, Span { start, end }: Span) -> Option<String> {
    let line = statement.sql.split('\n').nth(start.line.checked_sub(1)? as usize)?;
    let line: Vec<_> = line.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    let (before, rest) = line.split_at_checked(start.column.checked_sub(1)? as usize)?;
    let before = String::from_iter(&before[before.len().saturating_sub(CONTEXT)..]);
    let rest = &rest[..rest.len().min(CONTEXT)];
    let end = if end.line > start.line { u64::MAX } else { end.column };
    let marked = String::from_iter(rest.iter().take(end.saturating_sub(start.column) as usize));

    let gutter = format!("line {}: ", statement.lines_before + start.line as usize);
    let indent = " ".repeat(gutter.len() + before.width());
    let (rest, mark) = (String::from_iter(rest), "^".repeat(marked.width().max(1)));
    Some(format!("{gutter}{before}{}\n{indent}{mark}", rest.trim_end()))
}
