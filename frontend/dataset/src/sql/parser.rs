//! Parses the cache statements, and hands the tokens of any other to DataFusion's parser.
//!
//! ```text
//! CACHE [LAZY] TABLE name [OPTIONS (key [=] value [, ...])] [[AS] query]
//! UNCACHE TABLE [IF EXISTS] name
//! CLEAR CACHE
//! SHOW CACHE
//! REFRESH TABLE name
//! REFRESH { name | path | 'path' | "path" }
//! CREATE [OR REPLACE] TEMPORARY VIEW name [(column type [, ...])] USING format [OPTIONS (...)]
//! ```

mod view;

use datafusion::common::{TableReference, not_impl_err, plan_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::sql::parser::{self, DFParser, DFParserBuilder};
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::Query;
use datafusion::sql::sqlparser::dialect::{Dialect, dialect_from_str};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};

pub(super) use self::view::ViewOfFiles;
use super::limits;
use crate::catalog::Wishes;
use crate::error::CacheError;

pub(super) enum Statement {
    Command(Command),
    ShowCache,
    DataFusion(Box<parser::Statement>),
}

/// A statement of ours that returns no rows.
pub(super) enum Command {
    Cache {
        name: TableReference,
        wishes: Wishes,
        query: Option<Box<Query>>,
    },
    Uncache {
        name: TableReference,
        if_exists: bool,
    },
    Clear,
    RefreshTable(TableReference),
    /// The table `name` if there is one, and otherwise the path.
    Refresh {
        name: Option<TableReference>,
        path: String,
    },
    ViewOfFiles(Box<ViewOfFiles>),
}

pub(super) fn parse(sql: &str, state: &SessionState) -> Result<Statement> {
    limits::check_text(sql)?;
    let options = &state.config_options().sql_parser;
    let dialect = dialect_from_str(options.dialect)
        .ok_or_else(|| plan_datafusion_err!("Unsupported SQL dialect: {}", options.dialect))?;
    let tokens = Tokenizer::new(dialect.as_ref(), sql)
        .tokenize_with_location()
        .map_err(ParserError::from)?;
    let tokens = limits::check_tokens(tokens, dialect.as_ref(), options.recursion_limit.get())?;
    let inner = DFParserBuilder::new(tokens)
        .with_dialect(dialect.as_ref())
        .with_recursion_limit(options.recursion_limit.get())
        .build()?;
    let parser = CacheParser {
        inner,
        sql,
        dialect: dialect.as_ref(),
        normalise_names: options.enable_ident_normalization,
    };
    parser.only_statement()
}

struct CacheParser<'a> {
    inner: DFParser<'a>,
    sql: &'a str,
    dialect: &'a dyn Dialect,
    normalise_names: bool,
}

impl<'a> CacheParser<'a> {
    fn only_statement(mut self) -> Result<Statement> {
        self.skip_semicolons();
        if self.is_at_end() {
            return Err(plan_datafusion_err!(
                "No SQL statements were provided in the query string"
            ));
        }
        let statement = self.statement()?;
        if !self.is_at_end() {
            return self.expected("end of statement");
        }
        self.skip_semicolons();
        if !self.is_at_end() {
            return not_impl_err!("The context currently only supports a single SQL statement");
        }
        Ok(statement)
    }

    fn statement(&mut self) -> Result<Statement> {
        use Keyword::*;
        let command = if self.accept(&[CACHE]) {
            self.cache()?
        } else if self.accept(&[UNCACHE]) {
            self.tokens().expect_keyword_is(TABLE)?;
            let if_exists = self.accept(&[IF, EXISTS]);
            Command::Uncache { name: self.name()?, if_exists }
        } else if self.accept_word("CLEAR") {
            self.tokens().expect_keyword_is(CACHE)?;
            Command::Clear
        } else if self.accept(&[REFRESH]) {
            self.refresh()?
        } else if self.accept(&[SHOW, CACHE]) {
            return Ok(Statement::ShowCache);
        } else if let Some(view) = self.view_of_files()? {
            Command::ViewOfFiles(Box::new(view))
        } else {
            return Ok(Statement::DataFusion(Box::new(self.inner.parse_statement()?)));
        };
        Ok(Statement::Command(command))
    }

    fn cache(&mut self) -> Result<Command> {
        let is_eager = !self.accept_word("LAZY");
        if !self.accept(&[Keyword::TABLE]) {
            return self.expected("TABLE or LAZY TABLE");
        }
        let name = self.name()?;
        let wishes = wishes(is_eager, self.options()?)?;
        let query = if self.accept(&[Keyword::AS]) || !self.is_at_end() {
            Some(self.query()?)
        } else {
            None
        };
        Ok(Command::Cache { name, wishes, query })
    }

    fn options(&mut self) -> Result<Vec<(String, String)>> {
        let mut options = Vec::new();
        if !self.accept(&[Keyword::OPTIONS]) {
            return Ok(options);
        }
        self.tokens().expect_token(&Token::LParen)?;
        loop {
            let key = self.option_text("an option's name")?;
            let _optional = self.tokens().consume_token(&Token::Eq);
            let value = self.option_text(&format!("a value for the option {key}"))?;
            options.push((key, value));
            if !self.tokens().consume_token(&Token::Comma) {
                self.tokens().expect_token(&Token::RParen)?;
                return Ok(options);
            }
        }
    }

    /// A string, a number, or words joined by dots.
    fn option_text(&mut self, wanted: &str) -> Result<String> {
        let text = match self.tokens().peek_token().token {
            Token::Word(word) => word.value,
            Token::SingleQuotedString(text)
            | Token::DoubleQuotedString(text)
            | Token::Number(text, _) => text,
            _ => return self.expected(wanted),
        };
        self.tokens().advance_token();
        if self.tokens().consume_token(&Token::Period) {
            return Ok(format!("{text}.{}", self.tokens().parse_object_name(false)?));
        }
        Ok(text)
    }

    fn query(&mut self) -> Result<Box<Query>> {
        if !self.accept(&[Keyword::TABLE]) {
            return Ok(self.tokens().parse_query()?);
        }
        // DataFusion does not plan the short form.
        let select = format!("SELECT * FROM {}", self.tokens().parse_object_name(false)?);
        Ok(Parser::new(self.dialect).try_with_sql(&select)?.parse_query()?)
    }

    fn refresh(&mut self) -> Result<Command> {
        let [first, second] = self.tokens().peek_tokens_with_location();
        // `table/2024` is a path.
        let is_word = second.span.start != first.span.end || ends_statement(&second.token);
        let command = match (&first.token, keyword(&first.token)) {
            (token, _) if ends_statement(token) => return self.expected("a table or a path"),
            (_, Keyword::TABLE) if is_word || matches!(second.token, Token::Word(_)) => {
                self.tokens().advance_token();
                Command::RefreshTable(self.name()?)
            }
            (_, Keyword::FUNCTION) if is_word && !ends_statement(&second.token) => {
                let (syntax, instead) = ("REFRESH FUNCTION", "register the function again");
                return Err(CacheError::Unsupported { syntax, instead }.into());
            }
            (Token::SingleQuotedString(path) | Token::DoubleQuotedString(path), _) => {
                if path.is_empty() {
                    return self.expected("a path that is not empty");
                }
                self.tokens().advance_token();
                Command::Refresh { name: None, path: path.clone() }
            }
            (Token::Word(word), _) if word.quote_style.is_some() => {
                Command::Refresh { name: Some(self.name()?), path: word.value.clone() }
            }
            _ => self.refresh_unquoted(first.span.start)?,
        };
        Ok(command)
    }

    /// A path is not made of SQL's tokens, so it is taken from the text.
    fn refresh_unquoted(&mut self, start: Location) -> Result<Command> {
        let name = self.name().ok().filter(|_| self.is_at_end());
        let line = self.sql.split('\n').nth(start.line.saturating_sub(1) as usize);
        let rest = line.unwrap_or_default().chars().skip(start.column.saturating_sub(1) as usize);
        let path: String = rest.take_while(|c| !c.is_whitespace() && *c != ';').collect();
        let end = Location::new(start.line, start.column + path.chars().count() as u64);
        while !self.is_at_end() && self.tokens().peek_token_ref().span.start < end {
            self.tokens().advance_token();
        }
        if !self.is_at_end() {
            return self.expected("end of statement (quote a path that has spaces)");
        }
        Ok(Command::Refresh { name, path })
    }

    fn name(&mut self) -> Result<TableReference> {
        if !matches!(self.tokens().peek_token_ref().token, Token::Word(_)) {
            return self.expected("the name of a table or view");
        }
        let name = self.tokens().parse_object_name(false)?;
        object_name_to_table_reference(name, self.normalise_names)
    }

    fn accept(&mut self, keywords: &[Keyword]) -> bool {
        self.tokens().parse_keywords(keywords)
    }

    /// For the words that sqlparser has no keyword for.
    fn accept_word(&mut self, wanted: &str) -> bool {
        let found = matches!(&self.tokens().peek_token_ref().token,
            Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted));
        if found {
            self.tokens().advance_token();
        }
        found
    }

    fn skip_semicolons(&mut self) {
        while self.tokens().consume_token(&Token::SemiColon) {}
    }

    fn is_at_end(&self) -> bool {
        ends_statement(&self.inner.parser.peek_token_ref().token)
    }

    fn expected<T>(&self, wanted: &str) -> Result<T> {
        let parser = &self.inner.parser;
        Ok(parser.expected_ref(wanted, parser.peek_token_ref())?)
    }

    fn tokens(&mut self) -> &mut Parser<'a> {
        &mut self.inner.parser
    }
}

fn ends_statement(token: &Token) -> bool {
    matches!(token, Token::EOF | Token::SemiColon)
}

pub(super) fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

fn wishes(is_eager: bool, options: Vec<(String, String)>) -> Result<Wishes> {
    let mut wishes = Wishes { is_eager, ..Wishes::default() };
    for (key, value) in options {
        match &*key.to_ascii_lowercase() {
            "storagelevel" => wishes.level = Some(value.parse().map_err(CacheError::UnknownLevel)?),
            "sortby" => wishes.sort_by = Some(value),
            _ => tracing::warn!(
                "CACHE TABLE ignores the option '{key}': it has only storageLevel and sortBy"
            ),
        }
    }
    Ok(wishes)
}
