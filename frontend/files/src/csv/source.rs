//! The scan of delimited text.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    self, FileOpenFuture, FileOpener, FileScanConfig, FileSource,
};
use datafusion::datasource::projection::{ProjectionOpener, SplitProjection};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::{DataFusionError, Result};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::projection::ProjectionExprs;
use datafusion::physical_plan::{PhysicalExpr, apply_expression_roots};
use futures::{StreamExt, stream};
use object_store::ObjectStore;

use super::Dialect;
use super::bytes::{File, blocking};
use super::columns::Batches;
use super::rows::Rows;

/// What reads the files in a scan of a [`CsvFormat`](super::CsvFormat).
#[derive(Clone)]
pub struct CsvSource {
    dialect: Arc<Dialect>,
    schema: TableSchema,
    projection: SplitProjection,
    batch_rows: usize,
    may_split: bool,
    metrics: ExecutionPlanMetricsSet,
}

impl CsvSource {
    pub(super) fn new(schema: TableSchema, dialect: Arc<Dialect>) -> Self {
        let (projection, metrics) = (SplitProjection::unprojected(&schema), Default::default());
        Self { dialect, schema, projection, batch_rows: 8192, may_split: false, metrics }
    }

    /// A copy whose metrics begin empty, and are not shared with this one.
    pub(crate) fn with_own_metrics(&self) -> Self {
        Self { metrics: ExecutionPlanMetricsSet::new(), ..self.clone() }
    }

    /// Takes one of these scans apart for encoding: into its dialect, and a scan of the same files
    /// and columns by DataFusion's reader, which DataFusion can encode.
    pub fn take_apart(scan: &FileScanConfig) -> Result<Option<(Dialect, FileScanConfig)>> {
        let Some(ours) = scan.file_source.downcast_ref::<Self>() else { return Ok(None) };
        let theirs = physical_plan::CsvSource::new(ours.schema.clone());
        let projected = theirs.try_pushdown_projection(&ours.projection.source)?;
        Ok(projected.map(|source| {
            let mut scan = scan.clone();
            scan.file_source = source;
            (Dialect::clone(&ours.dialect), scan)
        }))
    }

    /// Undoes [`take_apart`](Self::take_apart).
    pub fn put_together(dialect: Dialect, scan: FileScanConfig) -> FileScanConfig {
        Self::take_over(scan, Arc::new(dialect), false)
    }

    pub(super) fn take_over(
        mut scan: FileScanConfig,
        dialect: Arc<Dialect>,
        may_split: bool,
    ) -> FileScanConfig {
        scan.file_compression_type = dialect.compression.into();
        let mut ours =
            Self { may_split, ..Self::new(scan.file_source.table_schema().clone(), dialect) };
        if let Some(projection) = scan.file_source.projection() {
            ours.projection = SplitProjection::new(ours.schema.file_schema(), projection);
        }
        scan.file_source = Arc::new(ours);
        scan
    }
}

impl FileSource for CsvSource {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        _: &FileScanConfig,
        _: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let stored = self.schema.file_schema();
        let wanted = Arc::new(stored.project(&self.projection.file_indices)?);
        let opener = Arc::new(Opener { source: self.clone(), store, wanted });
        ProjectionOpener::try_new(self.projection.clone(), opener, stored)
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, batch_rows: usize) -> Arc<dyn FileSource> {
        Arc::new(Self { batch_rows, ..self.clone() })
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        let merged = self.projection.source.try_merge(projection)?;
        let projection = SplitProjection::new(self.schema.file_schema(), &merged);
        Ok(Some(Arc::new(Self { projection, ..self.clone() })))
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection.source)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "delimited"
    }

    fn supports_repartitioning(&self) -> bool {
        self.may_split
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.projection.source.iter(), visit)
    }
}

struct Opener {
    source: CsvSource,
    store: Arc<dyn ObjectStore>,
    wanted: SchemaRef,
}

impl FileOpener for Opener {
    fn open(&self, part: PartitionedFile) -> Result<FileOpenFuture> {
        let CsvSource { dialect, schema, projection, batch_rows, .. } = self.source.clone();
        let whole = 0..part.object_meta.size;
        let range = part.range.map(|range| range.start as u64..range.end as u64);
        let file = File { store: Arc::clone(&self.store), meta: part.object_meta, dialect };
        let (stored, wanted) = (Arc::clone(schema.file_schema()), Arc::clone(&self.wanted));
        Ok(Box::pin(async move {
            let rows =
                Rows::open(file, range.filter(|range| *range != whole), Some(stored)).await?;
            let batches = Batches::new(rows, wanted, projection.file_indices, batch_rows);
            let step = |mut batches: Batches| {
                blocking(move || {
                    Ok::<_, DataFusionError>(batches.next()?.map(|one| (one, batches)))
                })
            };
            Ok(stream::try_unfold(batches, step).boxed())
        }))
    }
}
