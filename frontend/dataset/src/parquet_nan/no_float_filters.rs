//! A file source that declines filters on float columns while a plan is optimized.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, SortOrderPushdownResult};
use object_store::ObjectStore;

use super::is_float;

/// Declined filters stay with the operator above the scan. All else goes to the inner source.
pub(super) struct NoFloatFilters(Arc<dyn FileSource>);

impl NoFloatFilters {
    pub(super) fn around(inner: Arc<dyn FileSource>) -> Arc<dyn FileSource> {
        Arc::new(Self(inner))
    }

    pub(super) fn inner(&self) -> Arc<dyn FileSource> {
        Arc::clone(&self.0)
    }

    fn reads_float(&self, filter: &Arc<dyn PhysicalExpr>) -> bool {
        let fields = self.table_schema().file_schema().fields();
        collect_columns(filter)
            .iter()
            .filter_map(|column| fields.find(column.name()))
            .any(|(_, field)| is_float(field.data_type()))
    }
}

impl FileSource for NoFloatFilters {
    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        config: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let mut answers = vec![PushedDown::No; filters.len()];
        let (positions, offered): (Vec<_>, Vec<_>) = (filters.into_iter().enumerate())
            .filter(|(_, filter)| !self.reads_float(filter))
            .unzip();
        let pushed = self.0.try_pushdown_filters(offered, config)?;
        for (position, answer) in positions.into_iter().zip(pushed.filters) {
            answers[position] = answer;
        }
        Ok(FilterPushdownPropagation {
            filters: answers,
            updated_node: pushed.updated_node.map(Self::around),
        })
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        let pushed = self.0.try_pushdown_projection(projection)?;
        Ok(pushed.map(Self::around))
    }

    fn try_pushdown_sort(
        &self,
        order: &[PhysicalSortExpr],
        properties: &EquivalenceProperties,
    ) -> Result<SortOrderPushdownResult<Arc<dyn FileSource>>> {
        let pushed = self.0.try_pushdown_sort(order, properties)?;
        Ok(pushed.map(Self::around))
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Self::around(self.0.with_batch_size(batch_size))
    }

    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        self.0.create_file_opener(store, scan, partition)
    }

    fn table_schema(&self) -> &TableSchema {
        self.0.table_schema()
    }

    fn filter(&self) -> Option<Arc<dyn PhysicalExpr>> {
        self.0.filter()
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        self.0.projection()
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        self.0.metrics()
    }

    fn file_type(&self) -> &str {
        self.0.file_type()
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt_extra(format, f)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.0.apply_expressions(visit)
    }
}
