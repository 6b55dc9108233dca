//! DataFusion's SQL, plus Spark's cache statements and temporary views.

mod ignored;
mod letter_case;
mod limits;
mod parser;
mod view;
mod walk;
mod wildcard;

use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser as their;

pub use self::limits::MAX_STATEMENT_BYTES;
use self::parser::{Command, Statement};
pub(crate) use self::walk::walk;
use crate::catalog::Table;
use crate::guard;
use crate::info::CacheInfo;
use crate::manager::CacheManager;

impl CacheManager {
    /// Runs one statement in `session`, which must have this cache installed.
    ///
    /// Cache statements take effect before this returns, as DataFusion's `CREATE` and `DROP` do.
    /// Queries and writes run when the DataFrame is collected.
    pub async fn sql(&self, session: &SessionContext, sql: &str) -> Result<DataFrame> {
        let state = session.state();
        let plan = match parser::parse(sql, &state)? {
            Statement::ShowCache => {
                return session.read_batch(CacheInfo::to_batch(&self.entries())?);
            }
            Statement::Command(command) => {
                Box::pin(self.run(command, session, &state)).await?;
                LogicalPlanBuilder::empty(false).build()?
            }
            Statement::DataFusion(statement) => plan(*statement, sql, &state).await?,
        };
        match plan {
            LogicalPlan::Ddl(ddl) => {
                let result = Box::pin(define(ddl, session, &state)).await;
                // Even a statement that failed may have dropped what it was to replace.
                self.registry.sweep();
                result
            }
            LogicalPlan::Statement(_) => session.execute_logical_plan(plan).await,
            query => Ok(DataFrame::new(state, query)),
        }
    }

    async fn run(
        &self,
        command: Command,
        session: &SessionContext,
        state: &SessionState,
    ) -> Result<()> {
        match command {
            Command::Cache { name, wishes, query: None } => {
                let table = Table::require(name, state).await?;
                self.cache_by_name(&table, wishes, state, || Ok(())).await
            }
            Command::Cache { name, wishes, query: Some(query) } => {
                let view = view::of_cached_query(name, query, state).await?;
                let publish = || view::publish(&view, session);
                self.cache_by_name(&view, wishes, state, publish).await
            }
            Command::Uncache { name, if_exists: false } => {
                self.uncache(&Table::require(name, state).await?, state)
            }
            Command::Uncache { name, if_exists: true } => {
                let table = Table::find(name, state).await?;
                table.map_or(Ok(()), |table| self.uncache(&table, state))
            }
            Command::ViewOfFiles(create) => {
                view::publish(&view::of_files(*create, state).await?, session)?;
                self.registry.sweep();
                Ok(())
            }
            Command::Clear => {
                self.clear_cache();
                Ok(())
            }
            Command::RefreshTable(name) => {
                self.refresh_table(&Table::require(name, state).await?, state)
            }
            Command::Refresh { name, path } => {
                let table = match name {
                    Some(name) => Table::find(name, state).await?,
                    None => None,
                };
                match table {
                    Some(table) => self.refresh_table(&table, state),
                    None => self.refresh_path(&path, state),
                }
            }
        }
    }
}

/// Plans a statement of DataFusion's, whose text is `sql`.
async fn plan(
    mut statement: their::Statement,
    sql: &str,
    state: &SessionState,
) -> Result<LogicalPlan> {
    limits::check_tables(&mut statement)?;
    ignored::refuse(&mut statement, state)?;
    letter_case::find_columns(&mut statement, sql, state).await?;
    if let their::Statement::CopyTo(copy) = &mut statement {
        charcloth_files::follow_extension(copy);
    }
    let plan = match wildcard::plan(&statement, state).await {
        Some(plan) => plan,
        None => guard::statement_to_plan(statement, state).await?,
    };
    limits::check_plan(&plan).map(|()| plan)
}

async fn define(
    mut ddl: DdlStatement,
    session: &SessionContext,
    state: &SessionState,
) -> Result<DataFrame> {
    if let DdlStatement::CreateView(create) = &mut ddl
        && create.temporary
    {
        view::check_name(&create.name, state, |_| create.or_replace).await?;
        // A session's catalog lasts no longer than the session, so its views are temporary.
        create.temporary = false;
    }
    session.execute_logical_plan(LogicalPlan::Ddl(ddl)).await
}
