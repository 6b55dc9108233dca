//! Respells the columns in expressions, and hands each subquery to the resolver.

use datafusion::sql::sqlparser::ast::{
    AssignmentTarget, Expr, FromTable, Ident, ObjectName, ObjectNamePart, Query, Statement,
    TableObject, VisitorMut,
};

use super::resolver::Resolver;
use super::scope::{Flow, Scope, normal};

pub(super) struct Names<'r, 'a> {
    resolver: &'r mut Resolver<'a>,
    /// The outputs of a `SELECT`, in a clause where they come before its tables' columns.
    outputs: Option<&'r Scope>,
    /// How deep it is in subqueries, which are done already, and in aggregates.
    subqueries: usize,
    aggregates: usize,
}

impl<'r, 'a> Names<'r, 'a> {
    pub fn new(resolver: &'r mut Resolver<'a>, outputs: Option<&'r Scope>) -> Self {
        Self { resolver, outputs, subqueries: 0, aggregates: 0 }
    }

    fn column(&self, name: &mut Ident) -> Flow {
        let outputs = self.outputs.filter(|_| self.aggregates == 0);
        for scope in outputs.into_iter().chain(self.resolver.scopes.iter().rev()) {
            if scope.find(name)? {
                break;
            }
        }
        Flow::Continue(())
    }

    /// The column is the part after a table's name, or else the first, which is then a struct.
    fn path(&self, parts: &mut [Ident]) -> Flow {
        for scope in self.resolver.scopes.iter().rev() {
            if let Some(table) = (0..parts.len() - 1).find(|&place| scope.has_table(&parts[place]))
            {
                return scope.table(&parts[table]).find(&mut parts[table + 1]).map_continue(drop);
            }
        }
        self.column(&mut parts[0])
    }

    fn is_aggregate(&self, expr: &Expr) -> bool {
        let aggregates = self.resolver.state.aggregate_functions();
        matches!(expr, Expr::Function(call)
            if aggregates.contains_key(&call.name.to_string().to_ascii_lowercase()))
    }
}

impl VisitorMut for Names<'_, '_> {
    type Break = crate::error::CacheError;

    fn pre_visit_statement(&mut self, statement: &mut Statement) -> Flow {
        if self.subqueries > 0 {
            return Flow::Continue(());
        }
        let scope = match statement {
            Statement::Insert(insert) => {
                let TableObject::TableName(table) = &insert.table else {
                    return Flow::Continue(());
                };
                return find_all(&self.resolver.table(table), &mut insert.columns);
            }
            Statement::Update(update) => {
                let scope = self.resolver.from(std::slice::from_mut(&mut update.table))?;
                for assignment in &mut update.assignments {
                    if let AssignmentTarget::ColumnName(name) = &mut assignment.target {
                        find_all(&scope, std::slice::from_mut(name))?;
                    }
                }
                scope
            }
            Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) =
                    &mut delete.from;
                self.resolver.from(from)?
            }
            _ => return Flow::Continue(()),
        };
        self.resolver.scopes.push(scope);
        Flow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> Flow {
        if self.subqueries == 0 {
            self.resolver.query(query)?;
        }
        self.subqueries += 1;
        Flow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> Flow {
        self.subqueries -= 1;
        Flow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        if self.subqueries > 0 {
            return Flow::Continue(());
        }
        match expr {
            Expr::Identifier(name) => self.column(name)?,
            Expr::CompoundIdentifier(parts) => self.path(parts)?,
            Expr::Lambda(lambda) => {
                let parameters = lambda.params.iter().map(|parameter| normal(&parameter.name));
                self.resolver.scopes.push(Scope::of(parameters));
            }
            other => self.aggregates += usize::from(self.is_aggregate(other)),
        }
        Flow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        match expr {
            _ if self.subqueries > 0 => {}
            Expr::Lambda(_) => drop(self.resolver.scopes.pop()),
            other => self.aggregates -= usize::from(self.is_aggregate(other)),
        }
        Flow::Continue(())
    }
}

/// Respells a list of columns, as after `USING`.
pub(super) fn find_all(scope: &Scope, names: &mut [ObjectName]) -> Flow {
    names.iter_mut().filter_map(last_part).try_for_each(|name| scope.find(name).map_continue(drop))
}

pub(super) fn last_part(name: &mut ObjectName) -> Option<&mut Ident> {
    match name.0.last_mut()? {
        ObjectNamePart::Identifier(part) => Some(part),
        ObjectNamePart::Function(_) => None,
    }
}
