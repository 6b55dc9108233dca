//! A plan whose partitions can be computed again, each alone.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_datafusion_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::{FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use crate::error::CacheError;

/// Filters and projections over a fixed list of files or batches.
#[derive(Debug, Clone)]
pub(crate) struct RepeatableSource {
    plan: Arc<dyn ExecutionPlan>,
    schema: SchemaRef,
}

impl RepeatableSource {
    /// `schema` gives the plan's columns their stored names.
    pub(super) fn of(plan: &Arc<dyn ExecutionPlan>, schema: &SchemaRef) -> Option<Self> {
        is_repeatable(plan.as_ref())
            .then(|| Self { plan: Arc::clone(plan), schema: Arc::clone(schema) })
    }

    /// A plan for just these partitions, with the stored column names.
    pub fn plan_for(&self, partitions: &[usize]) -> Result<Arc<dyn ExecutionPlan>> {
        let given = self.plan.schema();
        let names = given.fields().iter().zip(self.schema.fields()).enumerate();
        let columns = names.map(|(place, (given, stored))| {
            (Arc::new(Column::new(given.name(), place)) as _, stored.name().clone())
        });
        Ok(Arc::new(ProjectionExec::try_new(columns, restrict(&self.plan, partitions)?)?))
    }

    /// The rows of one partition. The stream ends in an error if its files are not what they were.
    pub fn read(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let plan = restrict(&self.plan, &[partition])?;
        let check = || {
            let checked = stream::once(check_files(Arc::clone(&plan), Arc::clone(&context)));
            checked.try_filter_map(async |()| Ok(None))
        };
        let batches =
            check().chain(execute_stream(Arc::clone(&plan), Arc::clone(&context))?).chain(check());
        Ok(Box::pin(RecordBatchStreamAdapter::new(plan.schema(), batches)))
    }
}

fn source_as<T: DataSource>(plan: &dyn ExecutionPlan) -> Option<&T> {
    plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

fn is_repeatable(plan: &dyn ExecutionPlan) -> bool {
    let walk = plan.apply_expressions(&mut |expr| {
        Ok(if is_volatile(expr) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    let is_known = plan.is::<ProjectionExec>()
        || plan.is::<FilterExec>()
        || plan.is::<CooperativeExec>()
        || source_as::<FileScanConfig>(plan).is_some()
        || source_as::<MemorySourceConfig>(plan).is_some();
    is_known
        && plan.fetch().is_none()
        && walk.is_ok_and(|walk| walk != TreeNodeRecursion::Stop)
        && plan.children().iter().all(|child| is_repeatable(child.as_ref()))
}

fn restrict(plan: &Arc<dyn ExecutionPlan>, partitions: &[usize]) -> Result<Arc<dyn ExecutionPlan>> {
    fn pick<T: Clone>(all: &[T], partitions: &[usize]) -> Result<Vec<T>> {
        let picked =
            partitions.iter().map(|&partition| all.get(partition).cloned()).collect::<Option<_>>();
        picked.ok_or_else(|| internal_datafusion_err!("a cached plan has lost a partition"))
    }
    if let Some(files) = source_as::<FileScanConfig>(plan.as_ref()) {
        let unknown = Statistics::new_unknown(files.file_source.table_schema().table_schema());
        let mut files = FileScanConfigBuilder::from(files.clone())
            .with_file_groups(pick(&files.file_groups, partitions)?)
            .with_statistics(unknown)
            .build();
        files.output_partitioning = None;
        return Ok(DataSourceExec::from_data_source(files));
    }
    if let Some(memory) = source_as::<MemorySourceConfig>(plan.as_ref()) {
        let batches = pick(memory.partitions(), partitions)?;
        return Ok(MemorySourceConfig::try_new_exec(
            &batches,
            memory.original_schema(),
            memory.projection().clone(),
        )?);
    }
    let children = plan.children().into_iter().map(|child| restrict(child, partitions));
    replace_children_if_necessary(Arc::clone(plan), children.collect::<Result<_>>()?)
}

async fn check_files(mut plan: Arc<dyn ExecutionPlan>, context: Arc<TaskContext>) -> Result<()> {
    while let Some(&child) = plan.children().first() {
        plan = Arc::clone(child);
    }
    let Some(files) = source_as::<FileScanConfig>(plan.as_ref()) else { return Ok(()) };
    let store = context.runtime_env().object_store(&files.object_store_url)?;
    for file in files.file_groups.iter().flat_map(|group| group.iter()) {
        let (then, now) = (&file.object_meta, store.head(&file.object_meta.location).await?);
        if (now.size, &now.e_tag, now.last_modified.timestamp())
            != (then.size, &then.e_tag, then.last_modified.timestamp())
        {
            return Err(CacheError::SourceChanged(then.location.to_string()).into());
        }
    }
    Ok(())
}
