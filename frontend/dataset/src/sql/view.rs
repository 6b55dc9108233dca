//! Temporary views, and the views that `CACHE TABLE ... AS` makes.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{DFSchema, TableReference};
use datafusion::datasource::{TableType, ViewTable};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::optimizer::Analyzer;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use crate::catalog::Table;
use crate::error::CacheError;
use crate::plan::is_cacheable;

/// How the definition of a view begins if running its statement again may replace it.
const MADE_BY_CACHE: &str = "CACHE TABLE";

/// The view that `CACHE TABLE name AS query` makes, not yet in the catalog.
pub(super) async fn of_cached_query(
    name: TableReference,
    query: Box<ast::Query>,
    state: &SessionState,
) -> Result<Table> {
    check_name(&name, state, |view| {
        view.get_table_definition().is_some_and(|sql| sql.starts_with(MADE_BY_CACHE))
    })
    .await?;
    let definition = format!("{MADE_BY_CACHE} {} AS {query}", name.to_quoted_string());
    let statement = Statement::Statement(Box::new(ast::Statement::Query(query)));
    let plan = super::limits::plan(statement, state).await?;
    if !is_cacheable(&plan)? {
        return Err(CacheError::NotCacheable(name.to_string()).into());
    }

    // As `CREATE VIEW` does: settle the columns' types, and refuse two of one name.
    let coercion = Analyzer::with_rules(vec![Arc::new(TypeCoercion::new())]);
    let plan = coercion.execute_and_check(plan, &Default::default(), |_, _| {})?;
    DFSchema::from_unqualified_fields(plan.schema().fields().clone(), Default::default())?;
    let provider = Arc::new(ViewTable::new(plan, Some(definition)));
    Ok(Table { name, provider })
}

/// Checks that a temporary view can take `name`. It never replaces a table.
pub(super) async fn check_name(
    name: &TableReference,
    state: &SessionState,
    may_replace: impl FnOnce(&dyn TableProvider) -> bool,
) -> Result<()> {
    if name.schema().is_some() {
        return Err(CacheError::QualifiedViewName(name.to_string()).into());
    }
    let Some(Table { provider, .. }) = Table::find(name.clone(), state).await? else {
        return Ok(());
    };
    if provider.table_type() == TableType::Base || !may_replace(provider.as_ref()) {
        return Err(CacheError::NameTaken(name.to_string()).into());
    }
    Ok(())
}

pub(super) fn publish(view: &Table, session: &SessionContext) -> Result<()> {
    session.deregister_table(view.name.clone())?;
    session.register_table(view.name.clone(), Arc::clone(&view.provider))?;
    Ok(())
}
