//! The `sortBy` option: the columns that each of an entry's partitions is stored in the order of.

use std::sync::Arc;

use charcloth_storage_columnar::{ordinal, strings};
use datafusion::arrow::datatypes::Schema;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::sorts::sort::SortExec;

use crate::entry::Entry;
use crate::error::CacheError;

/// Places in the stored schema.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SortBy(Vec<usize>);

impl SortBy {
    /// `names` have commas between them, and are of the columns of `table`, which `entry` holds.
    pub fn parse(names: &str, table: &Schema, entry: &Entry) -> Result<Self, CacheError> {
        let refuse = |cause: String| CacheError::SortBy { names: names.to_owned(), cause };
        if entry.key.is_ordered() || entry.key.is_volatile {
            return Err(refuse("the query has an order, random values or the time".into()));
        }
        let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
        names.map(|name| place(name, table).map_err(refuse)).collect::<Result<_, _>>().map(Self)
    }

    /// Ascending, with nulls last, as `ORDER BY` has them.
    pub fn apply(&self, plan: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let schema = plan.schema();
        let column = |&place: &usize| Arc::new(Column::new(schema.field(place).name(), place));
        let keys =
            self.0.iter().map(|place| PhysicalSortExpr::new_default(column(place)).nulls_last());
        match LexOrdering::new(keys) {
            Some(order) => Arc::new(SortExec::new(order, plan).with_preserve_partitioning(true)),
            None => plan,
        }
    }
}

fn place(name: &str, table: &Schema) -> Result<usize, String> {
    let alike = |&place: &usize| table.field(place).name().eq_ignore_ascii_case(name);
    let alike = Vec::from_iter((0..table.fields().len()).filter(alike));
    let ((Ok(place), _) | (_, &[place])) = (table.index_of(name), &alike[..]) else {
        return Err(format!("no one column is named '{name}'"));
    };
    match table.field(place).data_type() {
        flat if ordinal::supports(flat) || strings::supports(flat) => Ok(place),
        other => Err(format!("no chunk can be skipped by '{name}', which is of type {other}")),
    }
}
