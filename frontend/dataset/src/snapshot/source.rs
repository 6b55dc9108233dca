//! A plan whose partitions can be computed again, each alone.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileScanConfigBuilder};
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
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::error::CacheError;
use crate::tap::Role;

/// Filters and projections over a fixed list of files or batches.
#[derive(Debug, Clone)]
pub(crate) struct RepeatableSource {
    pub(super) plan: Arc<dyn ExecutionPlan>,
    pub(super) schema: SchemaRef,
}

impl RepeatableSource {
    /// `schema` gives the plan's columns their stored names.
    pub(super) fn of(plan: &Arc<dyn ExecutionPlan>, schema: &SchemaRef) -> Option<Self> {
        is_repeatable(plan.as_ref())
            .then(|| Self { plan: Arc::clone(plan), schema: Arc::clone(schema) })
    }

    pub(super) fn partitions(&self) -> usize {
        self.plan.output_partitioning().partition_count()
    }

    /// The same rows in the partitions of `earlier`, and then in some for the files that it lacks.
    /// `None` unless this reads all of its files, unchanged.
    pub(super) fn extending(&self, earlier: &Self) -> Result<Option<Self>> {
        let (Some(then), Some(now)) = (files_of(&earlier.plan), files_of(&self.plan)) else {
            return Ok(None);
        };
        let (old, all) = (by_location(then), by_location(now));
        if !old.iter().all(|(location, file)| all.get(location) == Some(file)) {
            return Ok(None);
        }
        let added = now.file_groups.iter().map(|group| {
            let is_new = |file: &&PartitionedFile| !old.contains_key(&file.object_meta.location);
            group.iter().filter(is_new).cloned().collect::<FileGroup>()
        });
        let added = added.filter(|group| !group.is_empty());
        let groups = then.file_groups.iter().cloned().chain(added).collect();
        let plan = with_leaf(&self.plan, with_groups(now, groups))?;
        Ok(Some(Self { plan, schema: Arc::clone(&self.schema) }))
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
        self.checked(&[partition])?.execute(0, context)
    }

    /// A plan for just these partitions, each of which fails if its files are not what they were.
    pub(super) fn checked(&self, partitions: &[usize]) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Role::CheckFiles.over(restrict(&self.plan, partitions)?))
    }
}

pub(crate) fn source_as<T: DataSource>(plan: &dyn ExecutionPlan) -> Option<&T> {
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
    if let Some(files) = files_of(plan) {
        return with_leaf(plan, with_groups(files, pick(&files.file_groups, partitions)?));
    }
    let memory = source_as::<MemorySourceConfig>(leaf(plan).as_ref())
        .ok_or_else(|| internal_datafusion_err!("a repeatable plan reads files or batches"))?;
    let (batches, projection) =
        (pick(memory.partitions(), partitions)?, memory.projection().clone());
    with_leaf(
        plan,
        MemorySourceConfig::try_new_exec(&batches, memory.original_schema(), projection)?,
    )
}

fn leaf(plan: &Arc<dyn ExecutionPlan>) -> &Arc<dyn ExecutionPlan> {
    plan.children().first().map_or(plan, |child| leaf(child))
}

fn with_leaf(
    plan: &Arc<dyn ExecutionPlan>,
    new: Arc<dyn ExecutionPlan>,
) -> Result<Arc<dyn ExecutionPlan>> {
    match plan.children().first() {
        Some(child) => {
            replace_children_if_necessary(Arc::clone(plan), vec![with_leaf(child, new)?])
        }
        None => Ok(new),
    }
}

fn files_of(plan: &Arc<dyn ExecutionPlan>) -> Option<&FileScanConfig> {
    source_as(leaf(plan).as_ref())
}

fn each_file(files: &FileScanConfig) -> impl Iterator<Item = &ObjectMeta> {
    files.file_groups.iter().flat_map(FileGroup::iter).map(|file| &file.object_meta)
}

fn by_location(files: &FileScanConfig) -> HashMap<&Path, &ObjectMeta> {
    each_file(files).map(|file| (&file.location, file)).collect()
}

fn with_groups(files: &FileScanConfig, groups: Vec<FileGroup>) -> Arc<dyn ExecutionPlan> {
    let unknown = Statistics::new_unknown(files.file_source.table_schema().table_schema());
    let builder = FileScanConfigBuilder::from(files.clone());
    let mut files = builder.with_file_groups(groups).with_statistics(unknown).build();
    files.output_partitioning = None;
    DataSourceExec::from_data_source(files)
}

/// One partition of a repeatable plan, with its files checked before and after.
pub(crate) fn check_files(
    plan: &Arc<dyn ExecutionPlan>,
    partition: usize,
    context: &Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let check = || {
        let checked = stream::once(compare_files(Arc::clone(plan), partition, Arc::clone(context)));
        checked.try_filter_map(async |()| Ok(None))
    };
    let batches = check().chain(plan.execute(partition, Arc::clone(context))?).chain(check());
    Ok(Box::pin(RecordBatchStreamAdapter::new(plan.schema(), batches)))
}

async fn compare_files(
    plan: Arc<dyn ExecutionPlan>,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<()> {
    let Some(files) = files_of(&plan) else { return Ok(()) };
    let store = context.runtime_env().object_store(&files.object_store_url)?;
    for then in files.file_groups.get(partition).map_or(&[][..], FileGroup::files) {
        let then = &then.object_meta;
        if !is_unchanged(then, &store.head(&then.location).await?) {
            return Err(CacheError::SourceChanged(then.location.to_string()).into());
        }
    }
    Ok(())
}

/// A plan loses its tags on the way to an executor, and a store may give whole seconds in one reply
/// and not in another.
fn is_unchanged(then: &ObjectMeta, now: &ObjectMeta) -> bool {
    let times = [then.last_modified, now.last_modified];
    let is_rounded = times.iter().any(|time| time.timestamp_subsec_nanos() == 0);
    now.size == then.size
        && (then.e_tag.is_none() || then.e_tag == now.e_tag)
        && (times[0] == times[1] || (is_rounded && times[0].timestamp() == times[1].timestamp()))
}
