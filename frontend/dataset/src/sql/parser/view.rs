//! Spark's temporary view over files.

use datafusion::common::TableReference;
use datafusion::error::Result;
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::ColumnDef;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::CacheParser;

pub(crate) struct ViewOfFiles {
    pub name: TableReference,
    pub or_replace: bool,
    pub columns: Vec<ColumnDef>,
    pub format: String,
    pub options: Vec<(String, String)>,
    pub sql: String,
}

impl CacheParser<'_> {
    /// `None`, with nothing consumed, unless the statement is one.
    pub(super) fn view_of_files(&mut self) -> Result<Option<ViewOfFiles>> {
        use Keyword::*;
        if !self.tokens().peek_keyword(CREATE) {
            return Ok(None);
        }
        let start = self.tokens().maybe_parse(|tokens| {
            tokens.expect_keyword_is(CREATE)?;
            let or_replace = tokens.parse_keywords(&[OR, REPLACE]);
            tokens.expect_one_of_keywords(&[TEMPORARY, TEMP])?;
            tokens.expect_keyword_is(VIEW)?;
            let name = tokens.parse_object_name(false)?;
            let mut columns = Vec::new();
            if tokens.consume_token(&Token::LParen) {
                columns = tokens.parse_comma_separated(Parser::parse_column_def)?;
                tokens.expect_token(&Token::RParen)?;
            }
            tokens.expect_keyword_is(USING)?;
            Ok((or_replace, name, columns))
        })?;
        let Some((or_replace, name, columns)) = start else { return Ok(None) };
        let name = object_name_to_table_reference(name, self.normalise_names)?;
        let format = self.option_text("parquet, csv, json or arrow")?;
        // Spark's old examples give its package too, as in `org.apache.spark.sql.parquet`.
        let format = format.trim_start_matches("org.apache.spark.sql.").to_owned();
        let (options, sql) = (self.options()?, self.sql.trim().to_owned());
        Ok(Some(ViewOfFiles { name, or_replace, columns, format, options, sql }))
    }
}
