//! A plan whose partitions can be computed again, each alone.

mod check;
mod files;

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{ScalarValue, internal_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::{Column, lit};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::{ProjectionExec, remove_unnecessary_projections};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

pub(crate) use self::check::check_files;
use self::files::{by_location, regroup, size, with_groups, with_own_metrics};
use crate::tap::Role;

/// A partition of fewer bytes of files than this would cost more to open than it saves.
const SMALLEST_PARTITION: u64 = 1 << 20;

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
        let plan = with_leaf(&self.plan, with_groups(now, groups)?)?;
        Ok(Some(Self { plan, schema: Arc::clone(&self.schema) }))
    }

    /// The same rows in several rounds of as many partitions as it has, each round with about
    /// `largest_round` bytes of files at most.
    pub(super) fn cut(self, largest_round: u64) -> Result<Self> {
        let Some(files) = files_of(&self.plan) else { return Ok(self) };
        let largest_round = largest_round.max(SMALLEST_PARTITION * self.partitions() as u64);
        let rounds = size(&files.file_groups).div_ceil(largest_round.max(1)) as usize;
        if rounds <= 1 {
            return Ok(self);
        }
        let groups = regroup(files, rounds * self.partitions());
        Ok(Self { plan: with_leaf(&self.plan, with_groups(files, groups)?)?, ..self })
    }

    /// A plan for all of its rows.
    pub(super) fn whole(&self) -> Result<Arc<dyn ExecutionPlan>> {
        match files_of(&self.plan) {
            Some(files) => with_leaf(&self.plan, with_own_metrics(files.clone())?),
            None => Ok(Arc::clone(&self.plan)),
        }
    }

    /// A plan for these `columns` of just these partitions, with their stored names. Its files are
    /// read by about `most` tasks, however many partitions they were.
    pub fn plan_for(
        &self,
        partitions: &[usize],
        columns: &[usize],
        most: usize,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut plan = restrict(&self.plan, partitions)?;
        if let Some(files) = files_of(&plan).filter(|files| files.output_ordering.is_empty()) {
            plan = with_leaf(&plan, with_groups(files, regroup(files, most))?)?;
        }
        let given = plan.schema();
        let columns = columns.iter().map(|&place| {
            let column = Column::new(given.field(place).name(), place);
            (Arc::new(column) as _, self.schema.field(place).name().clone())
        });
        Ok(Arc::new(ProjectionExec::try_new(columns, plan)?))
    }

    /// The rows of one partition, with columns of the null type in place of all but `columns`. The
    /// stream ends in an error if its files are not what they were.
    pub fn read(
        &self,
        partition: usize,
        columns: &[usize],
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let given = self.plan.schema();
        let outputs = given.fields().iter().enumerate().map(|(place, field)| {
            let output = match columns.contains(&place) {
                true => Arc::new(Column::new(field.name(), place)),
                false => lit(ScalarValue::Null),
            };
            (output, field.name().clone())
        });
        let plan: Arc<dyn ExecutionPlan> =
            Arc::new(ProjectionExec::try_new(outputs, restrict(&self.plan, &[partition])?)?);
        check_files(&plan.transform_down(remove_unnecessary_projections)?.data, 0, &context)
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
        return with_leaf(plan, with_groups(files, pick(&files.file_groups, partitions)?)?);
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
