//! Plans `SELECT * FROM table` in time that grows with the columns, where DataFusion's grows with
//! their square: it compares the name of each with those of all before it.
//!
//! DataFusion is asked for no columns, and they are put into its plan afterwards.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, Limit, LogicalPlan, Projection, Sort};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, GroupByExpr, OrderByKind, Query, SelectItem, SetExpr, TableFactor, TableWithJoins,
};

use crate::guard;

/// The plan that DataFusion would make. `None` for any other statement, and for one with an error.
pub(super) async fn plan(statement: &Statement, state: &SessionState) -> Option<LogicalPlan> {
    let Statement::Statement(statement) = statement else { return None };
    let ast::Statement::Query(query) = statement.as_ref() else { return None };
    let bare = Box::new(ast::Statement::Query(Box::new(without_columns(query)?)));
    let plan = guard::statement_to_plan(Statement::Statement(bare), state).await.ok()?;
    let is_sorted = query.order_by.is_some();
    Some(match plan {
        LogicalPlan::Limit(limit) => {
            let input = Arc::new(with_columns(&limit.input, is_sorted)?);
            LogicalPlan::Limit(Limit { input, ..limit })
        }
        unlimited => with_columns(&unlimited, is_sorted)?,
    })
}

/// `None` unless it selects just the columns of one table, and no clause depends on which those are.
fn without_columns(query: &Query) -> Option<Query> {
    let select = query.body.as_select()?;
    let ([SelectItem::Wildcard(options)], [TableWithJoins { relation, joins }]) =
        (&select.projection[..], &select.from[..])
    else {
        return None;
    };
    let is_plain = *options == Default::default()
        && matches!(relation, TableFactor::Table { .. })
        && joins.is_empty()
        && select.group_by == GroupByExpr::Expressions(Vec::new(), Vec::new())
        && query.order_by.iter().all(|order| matches!(order.kind, OrderByKind::Expressions(_)))
        && query.pipe_operators.is_empty();
    is_plain.then(|| {
        let select = ast::Select { projection: Vec::new(), ..select.clone() };
        Query { body: Box::new(SetExpr::Select(Box::new(select))), ..query.clone() }
    })
}

/// A sort has a projection of its keys beneath it, and one above it that drops them again.
fn with_columns(plan: &LogicalPlan, is_sorted: bool) -> Option<LogicalPlan> {
    let LogicalPlan::Projection(Projection { input, .. }) = plan else { return None };
    if is_sorted {
        let LogicalPlan::Sort(sort) = input.as_ref() else { return None };
        let input = Arc::new(with_columns(&sort.input, false)?);
        return Some(LogicalPlan::Sort(Sort { input, ..sort.clone() }));
    }
    let table = match input.as_ref() {
        LogicalPlan::Filter(filter) => &filter.input,
        _ => input,
    };
    matches!(**table, LogicalPlan::TableScan(_) | LogicalPlan::SubqueryAlias(_)).then_some(())?;
    let schema = Arc::clone(input.schema());
    let columns = schema.iter().map(|column| Expr::Column(Column::from(column))).collect();
    Projection::try_new_with_schema(columns, Arc::clone(input), schema)
        .map(LogicalPlan::Projection)
        .ok()
}
