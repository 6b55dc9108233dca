//! What a plan knew of its rows: their order and partitioning, and the columns that are constant or
//! equal. A scan that forgot these would need sorts that the uncached query does not.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::projection::ProjectionTargets;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{ConstExpr, EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::{ExecutionPlan, Partitioning};

use crate::guard::equates_zeros;

/// Columns are places in the stored schema.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
    /// Holds within each partition.
    known: EquivalenceProperties,
    /// The columns whose hash chose each row's partition.
    hashed_by: Option<Vec<usize>>,
    /// Whether a scan must keep the partitions as they are.
    pub is_fixed: bool,
}

impl Layout {
    pub(super) fn of(plan: &dyn ExecutionPlan, schema: &SchemaRef, is_repeatable: bool) -> Self {
        let place = |expr: &Arc<dyn PhysicalExpr>| expr.downcast_ref::<Column>().map(Column::index);
        let properties = plan.properties();
        let known = project(&properties.eq_properties, 0..schema.fields().len(), schema);
        let hashed_by = match &properties.partitioning {
            Partitioning::Hash(keys, _) => keys.iter().map(place).collect(),
            _ => None,
        };
        // One partition may be sorted by something that is not among its columns.
        let may_be_sorted = !is_repeatable && properties.partitioning.partition_count() == 1;
        let is_fixed = !known.oeq_class().is_empty() || hashed_by.is_some() || may_be_sorted;
        Self { known, hashed_by, is_fixed }
    }

    /// For an executor, whose scans are told what the driver knew.
    #[cfg(feature = "cluster")]
    pub(super) fn unknown(schema: SchemaRef) -> Self {
        Self { known: EquivalenceProperties::new(schema), hashed_by: None, is_fixed: false }
    }

    /// What is known of the rows that pass `filters`, in the columns of `projection`, which have
    /// this schema. Some of it holds only if the partitions are read `as_stored`.
    pub fn known(
        &self,
        filters: &[Arc<dyn PhysicalExpr>],
        projection: &[usize],
        schema: &SchemaRef,
        as_stored: bool,
    ) -> Result<EquivalenceProperties> {
        let mut known = self.known.clone();
        if !as_stored {
            known.clear_orderings();
            known.clear_per_partition_constants();
        }
        for filter in filters.iter().filter(|filter| !equates_zeros(filter)) {
            known.add_constants(ConstExpr::collect_predicate_constants(&known, filter))?;
            if let Some(equal) = filter.downcast_ref::<BinaryExpr>()
                && *equal.op() == Operator::Eq
                && (equal.left().is::<Column>() || equal.right().is::<Column>())
            {
                known.add_equal_conditions(Arc::clone(equal.left()), Arc::clone(equal.right()))?;
            }
        }
        Ok(project(&known, projection.iter().copied(), schema))
    }

    /// The hash keys, if they are all among the columns of `projection`.
    pub fn hash_keys(
        &self,
        projection: &[usize],
        schema: &SchemaRef,
    ) -> Option<Vec<Arc<dyn PhysicalExpr>>> {
        let projected = |key| Some(column(schema, projection.iter().position(|c| c == key)?));
        self.hashed_by.as_ref()?.iter().map(projected).collect()
    }
}

/// The same facts about the columns at `places`, under their names in `schema`.
fn project(
    known: &EquivalenceProperties,
    places: impl Iterator<Item = usize>,
    schema: &SchemaRef,
) -> EquivalenceProperties {
    // Each column that is mapped costs time, and a wide table has few that anything is known of.
    let sort_keys = known.oeq_class().iter().flatten().map(|key| &key.expr);
    let equal = known.eq_group().iter().flat_map(|class| class.iter());
    let mentioned = sort_keys.chain(equal).flat_map(collect_columns).map(|column| column.index());
    let mentioned = HashSet::<_>::from_iter(mentioned);
    // Constraints are projected by the places in the mapping, so they need all of it.
    let is_needed = |from| !known.constraints().is_empty() || mentioned.contains(&from);
    let mapping = places.enumerate().filter(|&(_, from)| is_needed(from)).map(|(to, from)| {
        (column(known.schema(), from), ProjectionTargets::from(vec![(column(schema, to), to)]))
    });
    known.project(&mapping.collect(), Arc::clone(schema))
}

fn column(schema: &SchemaRef, place: usize) -> Arc<dyn PhysicalExpr> {
    Arc::new(Column::new(schema.field(place).name(), place))
}
