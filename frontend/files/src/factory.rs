//! `CREATE EXTERNAL TABLE` for the text formats.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::CreateExternalTable;

use crate::listing::Location;
use crate::{FileError, Files};

/// Has `CREATE EXTERNAL TABLE` read CSV and JSON as [`Files`] does. A user's own factories stay.
pub fn install(state: &mut SessionState) {
    for (name, factory) in state.table_factories_mut() {
        // Only `Debug` shows a factory's type.
        let is_default = format!("{factory:?}").starts_with("DefaultTableFactory");
        if is_default && matches!(name.as_str(), "CSV" | "JSON" | "NDJSON") {
            *factory = Arc::new(TextTables(Arc::clone(factory)));
        }
    }
}

/// Around DataFusion's factory, which still makes the unbounded tables.
#[derive(Debug)]
struct TextTables(Arc<dyn TableProviderFactory>);

#[async_trait]
impl TableProviderFactory for TextTables {
    async fn create(
        &self,
        session: &dyn Session,
        create: &CreateExternalTable,
    ) -> Result<Arc<dyn TableProvider>> {
        let Some(state) = session.as_any().downcast_ref().filter(|_| !create.unbounded) else {
            return self.0.create(session, create).await;
        };
        // DataFusion checks the statement and words its errors, wherever it need read no file.
        let check = async |options| {
            self.0.create(session, &CreateExternalTable { options, ..create.clone() }).await
        };
        if !create.schema.fields().is_empty() {
            check(HashMap::new()).await?;
        }
        let table = match files(create, state)?.open(state).await {
            Ok(table) => table,
            Err(error) => {
                let options = match FileError::of(&error) {
                    Some(FileError::Missing(_)) => HashMap::new(),
                    Some(FileError::UnknownOption { key, value, .. }) => {
                        HashMap::from([(format!("format.{key}"), value.clone())])
                    }
                    _ => return Err(error),
                };
                return check(options).await.and(Err(error));
            }
        };
        let schema = table.schema();
        let mut keys = create.order_exprs.iter().flatten().flat_map(|key| key.expr.column_refs());
        if let Some(column) = keys.find(|key| schema.column_with_name(&key.name).is_none()) {
            return plan_err!("Column {column} is not in schema");
        }
        let table = table
            .with_definition(create.definition.clone())
            .with_constraints(create.constraints.clone())
            .with_column_defaults(create.column_defaults.clone());
        Ok(Arc::new(table))
    }
}

fn files(create: &CreateExternalTable, state: &SessionState) -> Result<Files> {
    let schema = Some(create.schema.as_arrow()).filter(|schema| !schema.fields().is_empty());
    let text = DataType::Dictionary(Box::new(DataType::UInt16), Box::new(DataType::Utf8));
    let mut partitions = Vec::new();
    for name in &create.table_partition_cols {
        let declared = schema.map(|schema| schema.field_with_name(name)).transpose()?;
        partitions.push((name.clone(), declared.map_or(&text, |one| one.data_type()).clone()));
    }
    let may_infer = state.config_options().execution.listing_table_factory_infer_partitions;
    let files = Files {
        locations: create.locations.iter().cloned().map(Location::Text).collect(),
        options: create.options.clone().into_iter().collect(),
        schema: schema.cloned(),
        partitions: (schema.is_some() || !partitions.is_empty() || !may_infer)
            .then_some(partitions),
        order: create.order_exprs.clone(),
        partition_type: Some(text),
        takes_any_file: schema.is_some(),
        ..Files::default()
    };
    Ok(files.option("format", &create.file_type))
}
