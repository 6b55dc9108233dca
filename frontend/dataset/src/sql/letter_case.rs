//! Lets an unquoted name find a column such as `DepDelay`.
//!
//! DataFusion reads an unquoted name in lower case. Before it plans a statement, each name that
//! would miss its column in this way is replaced by the column's own, in quotes.

mod names;
mod relations;
mod resolver;
mod scope;

use std::collections::HashMap;

use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;

use self::resolver::Resolver;
use super::walk::walk;
use crate::catalog::Table;

/// `sql` is the statement's text.
pub(super) async fn find_columns(
    statement: &mut Statement,
    sql: &str,
    state: &SessionState,
) -> Result<()> {
    if !state.config_options().sql_parser.enable_ident_normalization {
        return Ok(());
    }
    let mut tables = HashMap::new();
    for name in state.resolve_table_references(statement)? {
        if let Some(table) = Table::find(name, state).await? {
            tables.insert(table.name, table.provider.schema());
        }
    }
    let mut columns = tables.values().flat_map(|schema| schema.fields());
    // Only a quoted alias can give capitals to a column that has none.
    if !columns.any(|column| has_capitals(column.name())) && !sql.contains(['"', '`']) {
        return Ok(());
    }
    let outcome = walk(statement, &mut Resolver::new(&tables, state).names());
    outcome.break_value().map_or(Ok(()), |error| Err(error.into()))
}

fn has_capitals(name: &str) -> bool {
    name.contains(char::is_uppercase)
}
