//! Follows a query's structure, to know the columns in scope at each expression.

use std::collections::HashMap;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::TableReference;
use datafusion::execution::SessionState;
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, Expr, GroupByExpr, ObjectName, OrderBy, Query, Select, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, VisitMut, WildcardAdditionalOptions,
};

use super::names::{Names, last_part};
use super::scope::{Flow, Scope, normal};

pub(super) struct Resolver<'a> {
    pub state: &'a SessionState,
    tables: &'a HashMap<TableReference, SchemaRef>,
    /// Both end with the innermost.
    common_tables: Vec<(TableReference, Scope)>,
    pub scopes: Vec<Scope>,
}

impl<'a> Resolver<'a> {
    pub fn new(tables: &'a HashMap<TableReference, SchemaRef>, state: &'a SessionState) -> Self {
        Self { state, tables, common_tables: Vec::new(), scopes: Vec::new() }
    }

    pub fn names(&mut self) -> Names<'_, 'a> {
        Names::new(self, None)
    }

    pub fn table(&self, name: &ObjectName) -> Scope {
        let Ok(name) = object_name_to_table_reference(name.clone(), true) else {
            return Scope::unknown();
        };
        let common = self.common_tables.iter().rfind(|(own, _)| *own == name);
        common.map(|(_, scope)| scope.clone()).unwrap_or_else(|| match self.tables.get(&name) {
            Some(schema) => Scope::of(schema.fields().iter().map(|field| field.name().clone())),
            None => Scope::unknown(),
        })
    }

    /// Respells a query, and gives its outputs.
    pub fn query(&mut self, query: &mut Query) -> Flow<Scope> {
        let outer = self.common_tables.len();
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        for common in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            let name = TableReference::bare(normal(&common.alias.name));
            if is_recursive && let SetExpr::SetOperation { left, .. } = common.query.body.as_mut() {
                let start = self.body(left, &mut None)?.aliased(Some(&common.alias));
                self.common_tables.push((name.clone(), start));
            }
            let outputs = self.query(&mut common.query)?.aliased(Some(&common.alias));
            self.common_tables.push((name, outputs));
        }
        let outputs = self.body(&mut query.body, &mut query.order_by)?;
        self.common_tables.truncate(outer);
        Flow::Continue(if query.pipe_operators.is_empty() { outputs } else { Scope::unknown() })
    }

    fn body(&mut self, mut body: &mut SetExpr, order: &mut Option<OrderBy>) -> Flow<Scope> {
        let is_plain = matches!(body, SetExpr::Select(_));
        // A loop, because a long union is as deep as it is long.
        while let SetExpr::SetOperation { left, right, .. } = body {
            self.body(right, &mut None)?;
            body = left;
        }
        let outputs = match body {
            SetExpr::Select(select) if is_plain => return self.select(select, order),
            SetExpr::Select(select) => self.select(select, &mut None)?,
            SetExpr::Query(query) => self.query(query)?,
            SetExpr::Values(values) => {
                values.visit(&mut self.names())?;
                let width = values.rows.first().map_or(0, |row| row.len());
                Scope::of((1..=width).map(|number| format!("column{number}")))
            }
            _ => Scope::unknown(),
        };
        order.visit(&mut Names::new(self, Some(&outputs)))?;
        Flow::Continue(outputs)
    }

    fn select(&mut self, select: &mut Select, order: &mut Option<OrderBy>) -> Flow<Scope> {
        let inputs = self.from(&mut select.from)?;
        self.scopes.push(inputs.clone());
        select.selection.visit(&mut self.names())?;
        select.named_window.visit(&mut self.names())?;
        select.projection.visit(&mut self.names())?;
        let mut outputs = Scope::default();
        for item in &mut select.projection {
            outputs.extend(outputs_of(item, &inputs)?);
        }
        let aliases = Scope::of(select.projection.iter().filter_map(|item| match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(normal(alias)),
            _ => None,
        }));
        if let GroupByExpr::Expressions(keys, _) = &mut select.group_by {
            for key in keys {
                let aliases = matches!(key, Expr::Identifier(_)).then_some(&aliases);
                key.visit(&mut Names::new(self, aliases))?;
            }
        }
        let mut names = Names::new(self, Some(&aliases));
        select.distinct.visit(&mut names)?;
        select.having.visit(&mut names)?;
        select.qualify.visit(&mut names)?;
        order.visit(&mut names)?;
        self.scopes.pop();
        Flow::Continue(outputs)
    }
}

fn outputs_of(item: &mut SelectItem, inputs: &Scope) -> Flow<Scope> {
    Flow::Continue(match item {
        SelectItem::ExprWithAlias { alias: name, .. }
        | SelectItem::UnnamedExpr(Expr::Identifier(name)) => Scope::of([normal(name)]),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => {
            Scope::of(parts.last().map(normal))
        }
        SelectItem::Wildcard(options) => expand(options, inputs.clone())?,
        SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(name),
            options,
        ) => expand(options, last_part(name).map_or_else(Scope::unknown, |one| inputs.table(one)))?,
        _ => Scope::default(),
    })
}

fn expand(options: &mut WildcardAdditionalOptions, mut all: Scope) -> Flow<Scope> {
    for item in options.opt_replace.iter_mut().flat_map(|replace| &mut replace.items) {
        all.find(&mut item.column_name)?;
    }
    let excluded = match &mut options.opt_exclude {
        Some(ExcludeSelectItem::Single(name)) => std::slice::from_mut(name),
        Some(ExcludeSelectItem::Multiple(names)) => names,
        None => &mut [],
    };
    let excepted = options.opt_except.iter_mut().flat_map(|except| {
        [&mut except.first_element].into_iter().chain(&mut except.additional_elements)
    });
    for name in excluded.iter_mut().filter_map(last_part).chain(excepted) {
        all.find(name)?;
        all.remove(name);
    }
    Flow::Continue(all)
}
