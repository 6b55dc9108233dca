//! One statement of a file, and what the file expects of it.

use std::future::ready;
use std::io;
use std::path::Path;

use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, SetExpr};
use sqllogictest::{
    Condition, DB, DBOutput, DefaultColumnType, Location, Normalizer, Runner, default_validator,
};

use super::answer::{Outcome, Row};

type Parsed = sqllogictest::Record<DefaultColumnType>;

/// The name by which `skipif` and `onlyif` know the engine.
const ENGINE: &str = "DataFusion";

pub(super) struct Record {
    pub sql: String,
    pub location: Location,
    parsed: Parsed,
    /// A result with more values than this is given as its hash.
    hash_threshold: usize,
}

/// What a statement is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Plan,
    Read,
    /// It sets or shows settings.
    Setting,
    /// Anything else, which may change a table or the catalog.
    Change,
}

impl Record {
    /// The records of a file, and of those that it includes, that are meant for DataFusion.
    pub fn read_all(path: &Path) -> Vec<Self> {
        let all = sqllogictest::parse_file(path).unwrap_or_else(|error| panic!("{error}"));
        let (mut records, mut hash_threshold) = (Vec::new(), 0);
        for parsed in all {
            match &parsed {
                Parsed::HashThreshold { threshold, .. } => hash_threshold = *threshold as usize,
                Parsed::Statement { loc, conditions, sql, .. }
                | Parsed::Query { loc, conditions, sql, .. }
                    if conditions.iter().all(admits_datafusion) =>
                {
                    let (sql, location) = (sql.clone(), loc.clone());
                    records.push(Self { sql, location, parsed, hash_threshold });
                }
                _ => {}
            }
        }
        records
    }

    /// Whether the file calls it a `query` rather than a `statement`.
    pub fn is_query(&self) -> bool {
        matches!(self.parsed, Parsed::Query { .. })
    }

    pub fn kind(&self, session: &SessionContext) -> Kind {
        match parse(&self.sql, session) {
            Some(Statement::Explain(_)) => Kind::Plan,
            Some(Statement::Reset(_)) => Kind::Setting,
            Some(Statement::Statement(statement)) => match *statement {
                ast::Statement::Explain { .. } => Kind::Plan,
                ast::Statement::Set(_) | ast::Statement::ShowVariable { .. } => Kind::Setting,
                _ if self.sql.contains("information_schema.df_settings") => Kind::Setting,
                ast::Statement::Query(query) => match *query.body {
                    SetExpr::Select(select) if select.into.is_some() => Kind::Change,
                    _ => Kind::Read,
                },
                _ => Kind::Change,
            },
            Some(_) => Kind::Change,
            None => Kind::Read,
        }
    }

    pub async fn expects(&self, outcome: &Outcome) -> bool {
        let mut runner = Runner::new(|| ready(Ok(Replay(outcome.clone()))));
        runner.add_label(ENGINE);
        runner.with_hash_threshold(self.hash_threshold);
        runner.with_normalizer(|line| line.trim_end().to_owned());
        runner.with_validator(are_the_lines);
        runner.run_async(self.parsed.clone()).await.is_ok()
    }
}

/// `None` for what DataFusion would not parse either.
pub(super) fn parse(sql: &str, session: &SessionContext) -> Option<Statement> {
    let state = session.state_ref();
    let state = state.read();
    state.sql_to_statement(sql, &state.config_options().sql_parser.dialect).ok()
}

fn admits_datafusion(condition: &Condition) -> bool {
    match condition {
        Condition::OnlyIf { label } => label == ENGINE,
        Condition::SkipIf { label } => label != ENGINE,
    }
}

/// Spaces count everywhere but at the end of a row.
fn are_the_lines(normalizer: Normalizer, rows: &[Row], lines: &[String]) -> bool {
    let joined: Vec<_> = rows.iter().map(|row| vec![normalizer(&row.join(" "))]).collect();
    default_validator(normalizer, &joined, lines)
}

/// Hands an outcome to the crate's runner, which knows how records sort, hash and match errors.
struct Replay(Outcome);

impl DB for Replay {
    type Error = io::Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, _: &str) -> io::Result<DBOutput<DefaultColumnType>> {
        let answer = self.0.clone().map_err(io::Error::other)?;
        if answer.types.is_empty() && answer.rows.is_empty() {
            return Ok(DBOutput::StatementComplete(0));
        }
        let types = vec![DefaultColumnType::Any; answer.types.len()];
        Ok(DBOutput::Rows { types, rows: answer.rows })
    }
}
