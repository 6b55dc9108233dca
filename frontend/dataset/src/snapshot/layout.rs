//! The order and partitioning that a plan gave its rows.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::{ExecutionPlan, Partitioning};

/// Columns are places in the stored schema.
#[derive(Debug, Clone, Default)]
pub(crate) struct Layout {
    /// Holds within each partition.
    ordering: Vec<(usize, SortOptions)>,
    /// The columns whose hash chose each row's partition.
    hashed_by: Option<Vec<usize>>,
    /// Whether a scan must keep the partitions as they are.
    pub is_fixed: bool,
}

impl Layout {
    pub(super) fn of(plan: &dyn ExecutionPlan, is_repeatable: bool) -> Self {
        let place = |expr: &Arc<dyn PhysicalExpr>| expr.downcast_ref::<Column>().map(Column::index);
        let properties = plan.properties();
        // `output_ordering` would join independent orderings into one that is needlessly long.
        let sorts = properties.eq_properties.oeq_class().iter().next().into_iter().flatten();
        let ordering: Vec<_> =
            sorts.map_while(|sort| Some((place(&sort.expr)?, sort.options))).collect();
        let hashed_by = match &properties.partitioning {
            Partitioning::Hash(keys, _) => keys.iter().map(place).collect(),
            _ => None,
        };
        // One partition may be sorted by something that is not among its columns.
        let may_be_sorted = !is_repeatable && properties.partitioning.partition_count() == 1;
        Self {
            is_fixed: !ordering.is_empty() || hashed_by.is_some() || may_be_sorted,
            ordering,
            hashed_by,
        }
    }

    /// What is left of the order among the columns of `projection`, which have this schema.
    pub fn ordering(&self, projection: &[usize], schema: &SchemaRef) -> EquivalenceProperties {
        let sort = |&(column, options): &(usize, _)| {
            Some(PhysicalSortExpr::new(projected(column, projection, schema)?, options))
        };
        EquivalenceProperties::new_with_orderings(
            Arc::clone(schema),
            [self.ordering.iter().map_while(sort)],
        )
    }

    /// The hash keys, if they are all among the columns of `projection`.
    pub fn hash_keys(
        &self,
        projection: &[usize],
        schema: &SchemaRef,
    ) -> Option<Vec<Arc<dyn PhysicalExpr>>> {
        self.hashed_by
            .as_ref()?
            .iter()
            .map(|&column| projected(column, projection, schema))
            .collect()
    }
}

fn projected(
    column: usize,
    projection: &[usize],
    schema: &SchemaRef,
) -> Option<Arc<dyn PhysicalExpr>> {
    let place = projection.iter().position(|&projected| projected == column)?;
    Some(Arc::new(Column::new(schema.field(place).name(), place)))
}
