//! An entry as a table, from analysis until physical planning.

use std::collections::HashSet;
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
pub(crate) struct CachedTable {
    entry: Arc<Entry>,
    /// The stored columns that it shows, unless it shows all.
    columns: Option<Vec<usize>>,
    schema: SchemaRef,
}

impl CachedTable {
    pub(super) fn new(entry: Arc<Entry>) -> Self {
        Self { schema: Arc::clone(entry.key.stored_schema.inner()), columns: None, entry }
    }

    pub(super) fn with_only(&self, names: &HashSet<String>) -> Result<Self> {
        let is_named = |place: &usize| names.contains(self.schema.field(*place).name());
        let places = (0..self.schema.fields().len()).filter(is_named).collect();
        let (entry, columns) = (Arc::clone(&self.entry), self.stored(Some(&places)));
        Ok(Self { entry, columns, schema: Arc::new(self.schema.project(&places)?) })
    }

    /// A scan's projection as places among the stored columns.
    pub fn stored(&self, projection: Option<&Vec<usize>>) -> Option<Vec<usize>> {
        match (&self.columns, projection) {
            (Some(shown), Some(places)) => Some(places.iter().map(|&place| shown[place]).collect()),
            (shown, places) => shown.as_ref().or(places).cloned(),
        }
    }

    pub fn entry(&self) -> &Arc<Entry> {
        &self.entry
    }
}

#[async_trait]
impl TableProvider for CachedTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn constraints(&self) -> Option<&Constraints> {
        self.entry.key.table()?.table().constraints()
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
        let lineage = ViewTable::new(Lineage::of(&self.entry.key), None);
        let state = session.as_any().downcast_ref().map(for_part);
        let session = state.as_deref().map_or(session, |state| state);
        let plan = lineage.scan(session, self.stored(projection).as_ref(), filters, limit).await?;
        let is_explain = Purpose::of(session.config()).is_explain;
        Ok(if is_explain { Role::Unfilled { name: self.entry.name() }.over(plan) } else { plan })
    }
}
