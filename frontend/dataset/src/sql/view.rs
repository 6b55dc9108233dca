//! Temporary views, and the views that `CACHE TABLE ... AS` makes.

use std::sync::Arc;

use charcloth_files::Files;
use datafusion::arrow::datatypes::Schema;
use datafusion::catalog::TableProvider;
use datafusion::common::{DFSchema, TableReference, internal_err};
use datafusion::datasource::{TableType, ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::Analyzer;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{CreateExternalTable, Statement};
use datafusion::sql::sqlparser::ast;

use super::parser::ViewOfFiles;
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
    let plan = super::plan(statement, &definition, state).await?;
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

/// The view that `CREATE TEMPORARY VIEW name USING format` makes, not yet in the catalog.
pub(super) async fn of_files(create: ViewOfFiles, state: &SessionState) -> Result<Table> {
    let ViewOfFiles { name, or_replace, columns, format, mut options, sql } = create;
    check_name(&name, state, |_| or_replace).await?;
    let path = options.extract_if(.., |(key, _)| key.eq_ignore_ascii_case("path")).last();
    let (_, path) = path.ok_or_else(|| CacheError::NoPath(name.to_string()))?;
    let mut files = Files::at(path).with_spark_defaults().option("format", format);
    files = options.into_iter().fold(files, |files, (key, value)| files.option(key, value));
    if !columns.is_empty() {
        files = files.schema(schema_of(columns, state).await?);
    }
    let files = provider_as_source(Arc::new(files.open(state).await?));
    let scan = LogicalPlanBuilder::scan(name.clone(), files, None)?.build()?;
    Ok(Table { name, provider: Arc::new(ViewTable::new(scan, Some(sql))) })
}

/// Only by planning a table does DataFusion turn SQL's types into Arrow's.
async fn schema_of(mut columns: Vec<ast::ColumnDef>, state: &SessionState) -> Result<Schema> {
    // Parquet and JSON columns are found by their exact names.
    columns.iter_mut().for_each(|column| column.name.quote_style = Some('"'));
    let table = CreateExternalTable {
        name: ast::Ident::new("view").into(),
        columns,
        file_type: String::new(),
        locations: vec![String::new()],
        table_partition_cols: Vec::new(),
        order_exprs: Vec::new(),
        if_not_exists: false,
        or_replace: false,
        temporary: false,
        unbounded: false,
        options: Vec::new(),
        constraints: Vec::new(),
    };
    match super::plan(Statement::CreateExternalTable(table), "", state).await? {
        LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) => {
            Ok(table.schema.as_arrow().clone())
        }
        _ => internal_err!("a table was planned as something else"),
    }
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
