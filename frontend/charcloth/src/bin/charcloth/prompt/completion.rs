//! What Tab offers: tables, columns, functions and keywords.

use std::collections::BTreeSet;

use charcloth::Context;
use datafusion::common::TableReference;
use datafusion::common::utils::quote_identifier;

/// The parser's own list has a thousand words, and most mean nothing here.
const KEYWORDS: &str = "ALL ANALYZE AND AS ASC BETWEEN BY CACHE CASE CAST CLEAR COLUMNS COPY \
    CREATE CROSS DELETE DESC DESCRIBE DISTINCT DROP ELSE END EXCEPT EXISTS EXPLAIN EXTERNAL FALSE \
    FILTER FROM FULL GROUP HAVING IF ILIKE IN INNER INSERT INTERSECT INTERVAL INTO IS JOIN LAZY \
    LEFT LIKE LIMIT LOCATION NOT NULL NULLS OFFSET ON OPTIONS OR ORDER OUTER OVER PARTITION \
    REFRESH REPLACE RESET RIGHT SELECT SET SHOW STORED TABLE TABLES TEMPORARY THEN TRUE UNCACHE \
    UNION UPDATE USING VALUES VIEW WHEN WHERE WITH";

const BEFORE_A_TABLE: [&str; 9] =
    ["COPY", "DESCRIBE", "EXISTS", "FROM", "INTO", "JOIN", "TABLE", "UPDATE", "VIEW"];

/// Where the word at the cursor begins, and the words that it may become.
pub async fn complete(ctx: &Context, entry: &str, cursor: usize) -> (usize, Vec<String>) {
    let before = entry[..cursor].trim_end_matches(is_in_word);
    let typed = &entry[before.len()..cursor];
    let before = before.strip_suffix('"').unwrap_or(before);
    let last_word = before.trim_end().rsplit(|c| !is_in_word(c)).next().unwrap_or_default();

    let tables = tables(ctx);
    let (names, words) = if before.trim().is_empty() {
        (Vec::new(), keywords(typed))
    } else if BEFORE_A_TABLE.iter().any(|word| word.eq_ignore_ascii_case(last_word)) {
        (tables, Vec::new())
    } else if before.ends_with('.') {
        (columns(ctx, &tables, entry).await, Vec::new())
    } else {
        let names = [columns(ctx, &tables, entry).await, tables].concat();
        (names, [keywords(typed), functions(ctx, typed)].concat())
    };

    let typed = typed.to_lowercase();
    let fits = |word: &&String| word.to_lowercase().starts_with(&typed);
    let names = names.iter().filter(fits).map(|name| quote_identifier(name).into_owned());
    let all = BTreeSet::from_iter(names.chain(words.iter().filter(fits).cloned()));
    (before.len(), Vec::from_iter(all))
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn tables(ctx: &Context) -> Vec<String> {
    let default_schema = ctx.state().schema_for_ref(TableReference::bare(""));
    default_schema.map(|schema| schema.table_names()).unwrap_or_default()
}

/// Those of the tables that the entry names, or of all tables while it names none.
async fn columns(ctx: &Context, tables: &[String], entry: &str) -> Vec<String> {
    let is_named =
        |table: &str| entry.split(|c| !is_in_word(c)).any(|word| word.eq_ignore_ascii_case(table));
    let names_none = !tables.iter().any(|table| is_named(table));
    let mut columns = Vec::new();
    for table in tables.iter().filter(|table| names_none || is_named(table)) {
        if let Ok(table) = ctx.table_provider(TableReference::bare(table.as_str())).await {
            columns.extend(table.schema().fields().iter().map(|field| field.name().clone()));
        }
    }
    columns
}

fn keywords(typed: &str) -> Vec<String> {
    KEYWORDS.split(' ').map(|word| in_case_of(typed, word)).collect()
}

fn functions(ctx: &Context, typed: &str) -> Vec<String> {
    let state = ctx.state();
    let names = state.scalar_functions().keys().chain(state.aggregate_functions().keys());
    names.chain(state.window_functions().keys()).map(|name| in_case_of(typed, name)).collect()
}

fn in_case_of(typed: &str, word: &str) -> String {
    if typed.ends_with(char::is_uppercase) { word.to_uppercase() } else { word.to_lowercase() }
}
