//! Counts a statement's tables. Each `WITH` name that is used twice doubles the plan.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Ident, Query, Select, TableFactor, VisitorMut};

use super::{COLUMNS, Limit, TABLES};
use crate::error::CacheError;
use crate::sql::walk;

pub(in crate::sql) fn check_tables(statement: &mut Statement) -> Result<(), CacheError> {
    walk(statement, &mut Counter::default()).break_value().map_or(Ok(()), Err)
}

#[derive(Default)]
struct Counter {
    /// The queries that are being visited, the outermost first.
    open: Vec<Scope>,
}

#[derive(Default)]
struct Scope {
    tables: usize,
    /// The `WITH` names whose queries are yet to end, the last first. They precede all others.
    unvisited: Vec<String>,
    /// The tables behind each of the other `WITH` names.
    named: HashMap<String, usize>,
}

impl Counter {
    fn add(&mut self, tables: usize) -> ControlFlow<CacheError> {
        let Some(scope) = self.open.last_mut() else { return ControlFlow::Continue(()) };
        scope.tables += tables;
        check(TABLES, scope.tables)
    }
}

impl VisitorMut for Counter {
    type Break = CacheError;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<CacheError> {
        let named = query.with.iter().flat_map(|with| &with.cte_tables);
        let unvisited = Vec::from_iter(named.rev().map(|cte| key(&cte.alias.name)));
        check(TABLES, unvisited.len())?;
        self.open.push(Scope { unvisited, ..Scope::default() });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<CacheError> {
        let tables = self.open.pop().unwrap_or_default().tables;
        if let Some(outer) = self.open.last_mut()
            && let Some(name) = outer.unvisited.pop()
        {
            outer.named.insert(name, tables);
            return ControlFlow::Continue(());
        }
        self.add(tables)
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<CacheError> {
        check(COLUMNS, select.projection.len())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<CacheError> {
        let name = match table {
            TableFactor::Table { name, .. } => name.0.first().and_then(|part| part.as_ident()),
            _ => None,
        };
        let behind = name.map(key).and_then(|name| {
            self.open.iter().rev().find_map(|scope| scope.named.get(&name).copied())
        });
        self.add(1 + behind.unwrap_or_default())
    }
}

fn key(name: &Ident) -> String {
    name.value.to_lowercase()
}

fn check(limit: Limit, count: usize) -> ControlFlow<CacheError> {
    limit.check(count).map_or_else(ControlFlow::Break, ControlFlow::Continue)
}
