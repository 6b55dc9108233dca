//! DataFusion's SQL, plus Spark's cache statements and temporary views.

mod ignored;
mod limits;
mod parser;
mod view;

use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionContext};

pub use self::limits::MAX_STATEMENT_BYTES;
use self::parser::{Command, Statement};
use crate::catalog::Table;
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
            Statement::DataFusion(statement) => limits::plan(*statement, &state).await?,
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
            Command::Cache { name, level, timing, query: None } => {
                let table = Table::require(name, state).await?;
                self.cache_by_name(&table, level, timing, state, || Ok(())).await
            }
            Command::Cache { name, level, timing, query: Some(query) } => {
                let view = view::of_cached_query(name, query, state).await?;
                let publish = || view::publish(&view, session);
                self.cache_by_name(&view, level, timing, state, publish).await
            }
            Command::Uncache { name, if_exists: false } => {
                self.uncache(&Table::require(name, state).await?, state)
            }
            Command::Uncache { name, if_exists: true } => {
                let table = Table::find(name, state).await?;
                table.map_or(Ok(()), |table| self.uncache(&table, state))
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
