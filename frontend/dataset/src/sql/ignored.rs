//! Refuses clauses that DataFusion parses and then ignores, which would give wrong rows.

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::parser;
use datafusion::sql::sqlparser::ast::{
    ColumnDef, ColumnOption, Expr, Function, FunctionArguments, GroupByExpr, GroupByWithModifier,
    NamedWindowExpr, Query, Select, SelectItem, SetExpr, Statement, TableFactor, VisitorMut,
    WindowType, visit_expressions,
};

use super::walk::walk;
use crate::error::CacheError;

type Verdict = ControlFlow<CacheError>;

const LEAVE_OUT: &str = "leave it out";

pub(super) fn refuse(
    statement: &mut parser::Statement,
    state: &SessionState,
) -> Result<(), CacheError> {
    let verdict = match statement {
        parser::Statement::CreateExternalTable(table) => check_columns(&table.columns),
        parser::Statement::CopyTo(copy)
            if copy
                .stored_as
                .as_ref()
                .is_some_and(|f| state.get_file_format_factory(f).is_none()) =>
        {
            unless(false, "STORED AS with that format", "use PARQUET, CSV, JSON or ARROW")
        }
        parser::Statement::Statement(other) if merges_into_partitions(other) => return Ok(()),
        other => walk(other, &mut Ignored(state)),
    };
    verdict.break_value().map_or(Ok(()), Err)
}

/// DataFusion refuses this by itself.
fn merges_into_partitions(statement: &Statement) -> bool {
    matches!(statement, Statement::Merge(merge)
        if matches!(&merge.table, TableFactor::Table { partitions, .. } if !partitions.is_empty()))
}

fn unless(is_absent: bool, syntax: &'static str, instead: &'static str) -> Verdict {
    if is_absent {
        ControlFlow::Continue(())
    } else {
        ControlFlow::Break(CacheError::Unsupported { syntax, instead })
    }
}

struct Ignored<'a>(&'a SessionState);

impl VisitorMut for Ignored<'_> {
    type Break = CacheError;

    fn pre_visit_statement(&mut self, statement: &mut Statement) -> Verdict {
        match statement {
            Statement::CreateTable(table) => check_columns(&table.columns),
            Statement::Delete(delete) => {
                unless(delete.limit.is_none(), "DELETE with LIMIT", "choose the rows with WHERE")?;
                check_changed_rows(&delete.selection)
            }
            Statement::Update(update) => check_changed_rows(&update.selection),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> Verdict {
        unless(query.locks.is_empty(), "FOR UPDATE or FOR SHARE", LEAVE_OUT)?;
        unless(query.for_clause.is_none(), "FOR JSON, XML or BROWSE", "use COPY or --format")?;
        unless(query.format_clause.is_none(), "FORMAT", "use COPY or --format")?;
        unless(query.settings.is_none(), "SETTINGS", "use SET")?;
        let mut first = query.body.as_ref();
        while let SetExpr::SetOperation { left, .. } = first {
            first = left;
            let has_into = first.as_select().is_some_and(|select| select.into.is_some());
            unless(!has_into, "INTO in a set operation", "use CREATE TABLE name AS")?;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> Verdict {
        unless(select.prewhere.is_none(), "PREWHERE", "use WHERE")?;
        unless(select.connect_by.is_empty(), "CONNECT BY", "use WITH RECURSIVE")?;
        unless(select.exclude.is_none(), "EXCLUDE after the columns", "use * EXCLUDE")?;
        unless(select.value_table_mode.is_none(), "SELECT AS STRUCT or VALUE", "use struct()")?;
        for item in &select.projection {
            if let SelectItem::Wildcard(all) | SelectItem::QualifiedWildcard(_, all) = item {
                unless(all.opt_ilike.is_none(), "* ILIKE", "name the columns")?;
            }
        }
        for window in &select.named_window {
            if let NamedWindowExpr::WindowSpec(window) = &window.1 {
                check_window_is_whole(window.window_name.is_none())?;
            }
        }
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) =
            &select.group_by;
        let (syntax, instead) = match modifiers.first() {
            None => return ControlFlow::Continue(()),
            Some(GroupByWithModifier::Rollup) => ("WITH ROLLUP", "use GROUP BY ROLLUP (columns)"),
            Some(GroupByWithModifier::Cube) => ("WITH CUBE", "use GROUP BY CUBE (columns)"),
            Some(GroupByWithModifier::Totals) => ("WITH TOTALS", "use GROUP BY ROLLUP (columns)"),
            Some(GroupByWithModifier::GroupingSets(_)) => {
                ("GROUPING SETS after the columns", "use GROUP BY GROUPING SETS (sets)")
            }
        };
        unless(false, syntax, instead)
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> Verdict {
        use TableFactor::{Derived, Function, Table};
        // A user's own relation planner may implement any of these.
        if !self.0.relation_planners().is_empty() {
            return ControlFlow::Continue(());
        }
        if let Table { sample, .. } | Derived { sample, .. } = table {
            unless(sample.is_none(), "TABLESAMPLE", "use WHERE random() < fraction, or LIMIT")?;
        }
        if let Table { with_ordinality, .. } | Function { with_ordinality, .. } = table {
            unless(!*with_ordinality, "WITH ORDINALITY", "use row_number() OVER ()")?;
        }
        if let Table { version, partitions, json_path, args, .. } = table {
            unless(version.is_none(), "A table's version", LEAVE_OUT)?;
            unless(partitions.is_empty(), "PARTITION after a table", "use WHERE")?;
            unless(json_path.is_none(), "A path after a table", "use unnest()")?;
            unless(
                args.as_ref().is_none_or(|args| args.settings.is_none()),
                "SETTINGS",
                "use SET",
            )?;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Verdict {
        match expr {
            Expr::Function(call) => self.check_call(call),
            _ => ControlFlow::Continue(()),
        }
    }
}

impl Ignored<'_> {
    fn check_call(&self, call: &Function) -> Verdict {
        let has_one_list = call.parameters == FunctionArguments::None;
        unless(has_one_list, "A second list of arguments", "give them all in one")?;
        if let Some(WindowType::WindowSpec(window)) = &call.over {
            check_window_is_whole(window.window_name.is_none())?;
        }
        let FunctionArguments::List(arguments) = &call.args else {
            return ControlFlow::Continue(());
        };
        let name = call.name.to_string().to_ascii_lowercase();
        if self.0.aggregate_functions().contains_key(&name) {
            return ControlFlow::Continue(());
        }
        let is_scalar = self.0.scalar_functions().contains_key(&name);
        if is_scalar || self.0.window_functions().contains_key(&name) {
            let is_plain = arguments.duplicate_treatment.is_none();
            unless(is_plain, "DISTINCT or ALL in a function that is no aggregate", LEAVE_OUT)?;
        }
        let clauses = [
            ("OVER on a scalar function", call.over.is_some()),
            ("FILTER on a scalar function", call.filter.is_some()),
            ("WITHIN GROUP on a scalar function", !call.within_group.is_empty()),
            ("IGNORE or RESPECT NULLS on a scalar function", call.null_treatment.is_some()),
            ("ORDER BY or another clause in a scalar function", !arguments.clauses.is_empty()),
        ];
        (clauses.into_iter().filter(|_| is_scalar))
            .try_for_each(|(syntax, is_given)| unless(!is_given, syntax, "put it on an aggregate"))
    }
}

fn check_window_is_whole(has_no_base: bool) -> Verdict {
    unless(has_no_base, "A window that extends a named window", "write it out, or use OVER name")
}

/// A subquery becomes a join, of which a table is told nothing: it would change every row.
fn check_changed_rows(condition: &Option<Expr>) -> Verdict {
    visit_expressions(condition, |expr| {
        let is_subquery =
            matches!(expr, Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. });
        let instead = "use CREATE OR REPLACE TABLE name AS SELECT";
        unless(!is_subquery, "A subquery in the WHERE of DELETE or UPDATE", instead)
    })
}

fn check_columns(columns: &[ColumnDef]) -> Verdict {
    use ColumnOption::*;
    columns.iter().flat_map(|column| &column.options).try_for_each(|given| match given.option {
        Generated { .. } | Materialized(_) | Alias(_) | Ephemeral(_) | OnUpdate(_) => {
            unless(false, "A GENERATED or computed column", "compute it in a view")
        }
        Identity(_) | DialectSpecific(_) => {
            unless(false, "IDENTITY or AUTO_INCREMENT", "use row_number() OVER ()")
        }
        Collation(_) => unless(false, "COLLATE", "compare with lower()"),
        _ => ControlFlow::Continue(()),
    })
}
