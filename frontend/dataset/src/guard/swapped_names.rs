//! DataFusion takes a sort key for a column of the projection's input if that has the same name and
//! no table, so `SELECT a AS b, b AS a FROM (…) ORDER BY a` sorts by `b`. The plan keeps no trace of
//! the key that was asked for, so it is the statement that has to change.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, PipeOperator, Query, SelectItem, SetExpr, TableAlias, TableFactor, TableWithJoins,
    UnaryOperator, Value, VisitMut, VisitorMut,
};

/// Plans a statement as `state` does, but with the sort keys that it asks for.
pub(crate) async fn statement_to_plan(
    mut statement: Statement,
    state: &SessionState,
) -> Result<LogicalPlan> {
    let ControlFlow::Continue(()) = visit_statement(&mut statement, &mut KeepSortKeys::default());
    state.statement_to_plan(statement).await
}

/// Visits the queries in any of DataFusion's statements.
pub(crate) fn visit_statement<V: VisitorMut>(
    statement: &mut Statement,
    visitor: &mut V,
) -> ControlFlow<V::Break> {
    match statement {
        Statement::Statement(statement) => statement.visit(visitor),
        Statement::Explain(explain) => visit_statement(&mut explain.statement, visitor),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => query.visit(visitor),
            CopyToSource::Relation(_) => ControlFlow::Continue(()),
        },
        _ => ControlFlow::Continue(()),
    }
}

#[derive(Default)]
struct KeepSortKeys {
    named_subqueries: usize,
}

impl VisitorMut for KeepSortKeys {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        if query.order_by.is_some() {
            self.qualify_inputs(&mut query.body);
        }
        // A pipe has no subquery to name, but any step between a projection and a sort will do.
        for place in (0..query.pipe_operators.len()).rev() {
            if matches!(query.pipe_operators[place], PipeOperator::OrderBy { .. })
                && last_outputs(&query.body, &query.pipe_operators[..place])
                    .is_some_and(reuses_a_name)
            {
                let expr = Expr::value(Value::Boolean(true));
                query.pipe_operators.insert(place, PipeOperator::Where { expr });
            }
        }
        ControlFlow::Continue(())
    }
}

impl KeepSortKeys {
    fn qualify_inputs(&mut self, body: &mut SetExpr) {
        match body {
            SetExpr::Query(bracketed) => self.qualify_inputs(&mut bracketed.body),
            SetExpr::Select(select) if reuses_a_name(&select.projection) => {
                select.from.iter_mut().for_each(|tables| self.name_subqueries(tables));
            }
            _ => {}
        }
    }

    fn name_subqueries(&mut self, tables: &mut TableWithJoins) {
        let joined = tables.joins.iter_mut().map(|join| &mut join.relation);
        for relation in joined.chain([&mut tables.relation]) {
            match relation {
                TableFactor::Derived { alias: alias @ None, .. } => {
                    self.named_subqueries += 1;
                    let name = Ident::new(format!("__subquery_{}", self.named_subqueries));
                    *alias = Some(TableAlias { explicit: true, name, columns: vec![], at: None });
                }
                TableFactor::NestedJoin { table_with_joins, alias: None } => {
                    self.name_subqueries(table_with_joins);
                }
                _ => {}
            }
        }
    }
}

/// The outputs of the projection that a pipe ends in, if it ends in one.
fn last_outputs<'a>(start: &'a SetExpr, steps: &'a [PipeOperator]) -> Option<&'a [SelectItem]> {
    match (start, steps.last()) {
        (_, Some(PipeOperator::Select { exprs } | PipeOperator::Extend { exprs })) => Some(exprs),
        (SetExpr::Select(select), None) => Some(&select.projection),
        (SetExpr::Query(query), None) => last_outputs(&query.body, &query.pipe_operators),
        _ => None,
    }
}

/// Whether a column is output under a new name, and something else under its old one.
fn reuses_a_name(outputs: &[SelectItem]) -> bool {
    let aliased: Vec<_> = outputs.iter().flat_map(aliases).collect();
    let is_same = |a: &Ident, b: &Ident| a.value.eq_ignore_ascii_case(&b.value);
    aliased.iter().any(|(expr, new)| {
        bare_column(expr)
            .is_some_and(|old| aliased.iter().any(|(_, other)| other != new && is_same(other, old)))
    })
}

fn aliases(output: &SelectItem) -> Vec<(&Expr, &Ident)> {
    match output {
        SelectItem::ExprWithAlias { expr, alias } => vec![(expr, alias)],
        SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => {
            let replaced = options.opt_replace.iter().flat_map(|replace| &replace.items);
            replaced.map(|item| (&item.expr, &item.column_name)).collect()
        }
        _ => Vec::new(),
    }
}

fn bare_column(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Identifier(name) => Some(name),
        Expr::Nested(expr) | Expr::UnaryOp { op: UnaryOperator::Plus, expr } => bare_column(expr),
        _ => None,
    }
}
