//! An entry as a table, from analysis until physical planning.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Constraints;
use datafusion::datasource::{TableType, ViewTable};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_plan::ExecutionPlan;

use super::Lineage;
use crate::entry::Entry;
use crate::scan::filter_pushdown;
use crate::session::{Purpose, for_part};
use crate::tap::Role;

/// The planner swaps this for a snapshot. Where it has none, this runs the entry's lineage.
#[derive(Debug)]
pub(crate) struct CachedTable(Arc<Entry>);

impl CachedTable {
    pub(super) fn new(entry: Arc<Entry>) -> Self {
        Self(entry)
    }

    pub fn entry(&self) -> &Arc<Entry> {
        &self.0
    }
}

#[async_trait]
impl TableProvider for CachedTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.0.key.stored_schema.inner())
    }

    fn constraints(&self) -> Option<&Constraints> {
        self.0.key.table()?.table().constraints()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(filter_pushdown(filters))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // A view optimises its plan again, so only what this scan needs is computed.
        let lineage = ViewTable::new(Lineage::of(&self.0.key), None);
        let state = session.as_any().downcast_ref().map(for_part);
        let session = state.as_deref().map_or(session, |state| state);
        let plan = lineage.scan(session, projection, filters, limit).await?;
        let is_explain = Purpose::of(session.config()).is_explain;
        Ok(if is_explain { Role::Unfilled { name: self.0.name() }.over(plan) } else { plan })
    }
}
