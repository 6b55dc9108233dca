//! The columns that a name can mean at one place in a statement.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Ident, TableAlias};

use crate::error::CacheError;

pub(super) type Flow<T = ()> = ControlFlow<CacheError, T>;

#[derive(Clone, Default)]
pub(super) struct Scope {
    /// Each with the name of its table, if that has one.
    columns: Vec<(Option<String>, String)>,
    /// Whether it has other columns, of which nothing is known.
    is_open: bool,
}

impl Scope {
    pub fn of(names: impl IntoIterator<Item = String>) -> Self {
        Self { columns: names.into_iter().map(|name| (None, name)).collect(), is_open: false }
    }

    pub fn unknown() -> Self {
        Self { columns: Vec::new(), is_open: true }
    }

    /// Gives all the columns to a table.
    pub fn named(mut self, table: &Ident) -> Self {
        let table = normal(table);
        self.columns.iter_mut().for_each(|(own, _)| *own = Some(table.clone()));
        self
    }

    pub fn aliased(self, alias: Option<&TableAlias>) -> Self {
        match alias {
            None => self,
            Some(alias) if alias.columns.is_empty() => self.named(&alias.name),
            Some(alias) => {
                Self::of(alias.columns.iter().map(|column| normal(&column.name))).named(&alias.name)
            }
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.columns.extend(other.columns);
        self.is_open |= other.is_open;
    }

    pub fn has_table(&self, table: &Ident) -> bool {
        let table = Some(normal(table));
        self.columns.iter().any(|(own, _)| *own == table)
    }

    /// The columns of one table.
    pub fn table(&self, table: &Ident) -> Self {
        let table = Some(normal(table));
        let columns: Vec<_> =
            self.columns.iter().filter(|(own, _)| *own == table).cloned().collect();
        Self { is_open: columns.is_empty(), columns }
    }

    pub fn remove(&mut self, name: &Ident) {
        let name = normal(name);
        self.columns.retain(|(_, own)| *own != name);
    }

    /// Respells `name` as the column that it means. Tells whether it is this scope's to answer for.
    pub fn find(&self, name: &mut Ident) -> Flow<bool> {
        let (usual, names) = (normal(name), self.columns.iter().map(|(_, name)| name));
        if name.quote_style.is_some() || self.is_open || names.clone().any(|own| *own == usual) {
            return Flow::Continue(true);
        }
        let mut matches: Vec<_> = names.filter(|own| lower(own).eq(lower(&usual))).collect();
        matches.sort();
        matches.dedup();
        match matches[..] {
            [] => return Flow::Continue(false),
            [only] => *name = Ident::with_quote_and_span('"', name.span, only),
            _ => {
                let (name, columns) = (name.value.clone(), matches.into_iter().cloned().collect());
                return Flow::Break(CacheError::AmbiguousColumn { name, columns });
            }
        }
        Flow::Continue(true)
    }
}

/// As DataFusion reads it.
pub(super) fn normal(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_ascii_lowercase() }
}

fn lower(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_lowercase)
}
