//! Keeps the order of a cached `ORDER BY`.
//!
//! DataFusion keeps rows in order only where it sees a sort, so a hit is sorted again, which
//! costs nothing when the scan has that order. Sort keys that the plan does not output are
//! stored as extra columns.

use std::sync::Arc;

use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::logical_expr::{
    Distinct, DistinctOn, Expr, LogicalPlan, Projection, Sort, SortExpr,
};

use super::{Marker, extension};

/// One level of an ordering, on a column given by position.
#[derive(PartialEq)]
pub(super) struct SortKey {
    column: usize,
    ascending: bool,
    nulls_first: bool,
}

impl SortKey {
    pub fn on(&self, schema: &DFSchema) -> SortExpr {
        column_at(schema, self.column).sort(self.ascending, self.nulls_first)
    }
}

/// The order that `plan` promises, and the plan with every key of it among its columns.
pub(super) fn expose(plan: LogicalPlan) -> Result<(LogicalPlan, Vec<SortKey>)> {
    match &plan {
        LogicalPlan::Sort(sort) => {
            let schema = plan.schema();
            let mut columns = schema.columns().into_iter().map(Expr::Column).collect();
            let order = locate(&sort.expr, &mut columns);
            if columns.len() == schema.fields().len() {
                return Ok((plan, order));
            }
            // Beneath the sort, or a key such as `random()` would be stored with other values.
            let input = Arc::new(project(columns, sort.input.as_ref().clone())?);
            let expr = order.iter().map(|key| key.on(input.schema())).collect();
            Ok((LogicalPlan::Sort(Sort { expr, input, fetch: sort.fetch }), order))
        }
        LogicalPlan::Distinct(Distinct::On(on)) => {
            // Only the distinct keys order the output; the others choose the row.
            let sorts = on.sort_expr.iter().flatten().take(on.on_expr.len());
            let mut columns = on.select_expr.clone();
            let order = locate(sorts, &mut columns);
            let (keys, sorts) = (on.on_expr.clone(), on.sort_expr.clone());
            let on = DistinctOn::try_new(keys, columns, sorts, Arc::clone(&on.input))?;
            Ok((LogicalPlan::Distinct(Distinct::On(on)), order))
        }
        LogicalPlan::Projection(projection) => {
            let (input, order) = expose(projection.input.as_ref().clone())?;
            if order.is_empty() {
                return Ok((plan, order));
            }
            let sorts: Vec<_> = order.iter().map(|key| key.on(input.schema())).collect();
            let mut columns = projection.expr.clone();
            let order = locate(&sorts, &mut columns);
            Ok((project(columns, input)?, order))
        }
        _ => match order_keeping_input(&plan).cloned().map(expose).transpose()? {
            Some((input, order)) if !order.is_empty() => {
                Ok((plan.with_new_exprs(plan.expressions(), vec![input])?, order))
            }
            _ => Ok((plan, Vec::new())),
        },
    }
}

fn order_keeping_input(plan: &LogicalPlan) -> Option<&LogicalPlan> {
    match plan {
        LogicalPlan::Filter(filter) => Some(&filter.input),
        LogicalPlan::Limit(limit) => Some(&limit.input),
        LogicalPlan::SubqueryAlias(alias) => Some(&alias.input),
        _ => extension(plan).map(Marker::input),
    }
}

/// Finds each sort's key in `columns`, and adds it at the end if it is not there.
fn locate<'a>(
    sorts: impl IntoIterator<Item = &'a SortExpr>,
    columns: &mut Vec<Expr>,
) -> Vec<SortKey> {
    let locate_one = |(level, sort): (usize, &SortExpr)| {
        let key = as_column(&sort.expr);
        let found = columns.iter().position(|c| key.is_some() && as_column(c) == key);
        let column = found.unwrap_or_else(|| {
            columns.push(sort.expr.clone().alias(format!("order#{level}")));
            columns.len() - 1
        });
        SortKey { column, ascending: sort.asc, nulls_first: sort.nulls_first }
    };
    sorts.into_iter().enumerate().map(locate_one).collect()
}

/// The column that `expr` passes on unchanged, under any name.
pub(super) fn as_column(expr: &Expr) -> Option<&Column> {
    match expr {
        Expr::Column(column) => Some(column),
        Expr::Alias(alias) if alias.metadata.is_none() => as_column(&alias.expr),
        _ => None,
    }
}

pub(super) fn column_at(schema: &DFSchema, position: usize) -> Expr {
    Expr::Column(schema.qualified_field(position).into())
}

pub(super) fn project(columns: Vec<Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    Projection::try_new(columns, Arc::new(input)).map(LogicalPlan::Projection)
}
