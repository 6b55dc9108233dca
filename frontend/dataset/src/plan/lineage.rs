//! The plan that computes an entry's stored columns.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::{FieldRef, Fields};
use datafusion::common::{DFSchema, DFSchemaRef, ScalarValue};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore, lit};

use super::Key;
use super::order::{self, column_at, project};

/// A leaf that analysis expands to a key's plan, reading the caches beneath it but never itself.
#[derive(Clone)]
pub(crate) struct Lineage(Arc<Key>);

impl Lineage {
    pub fn of(key: &Arc<Key>) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(Self(Arc::clone(key))) })
    }

    pub(super) fn key(&self) -> &Key {
        &self.0
    }
}

/// A key's plan, with or without hits in it, as the columns that are stored.
pub(super) fn as_stored(plan: LogicalPlan, key: &Key) -> Result<LogicalPlan> {
    let (exposed, order) = order::expose(plan.clone())?;
    let (visible, stored) = (plan.schema().fields().len(), key.stored_schema.fields());
    let types = |fields: &Fields| fields.iter().map(|f| f.data_type().clone()).collect::<Vec<_>>();
    if order == key.order && types(exposed.schema().fields()) == types(stored) {
        return with_unique_names(exposed);
    }
    // A hit on a view whose `ORDER BY` was dropped hides the sorts inside it. SQL promised none of
    // their orders, so constants stand in for their keys.
    let mut columns: Vec<_> = plan.schema().columns().into_iter().map(Expr::Column).collect();
    for key in &stored[visible..] {
        columns.push(lit(ScalarValue::new_default(key.data_type())?).alias(key.name()));
    }
    with_unique_names(project(columns, plan)?)
}

/// The schema of `stored` if optimising it lets nulls into a column that analysis says has none.
///
/// That happens as subqueries become outer joins, and as `coalesce` becomes `CASE`.
pub(super) fn widened_schema(
    stored: &LogicalPlan,
    state: &SessionState,
) -> Result<Option<DFSchemaRef>> {
    // If it cannot be optimised, its fill will say so.
    let optimise = || state.optimizer().optimize(stored.clone(), state, |_, _| {}).ok();
    let can_widen = stored.schema().fields().iter().any(|field| !field.is_nullable());
    let Some(optimised) = can_widen.then(optimise).flatten() else {
        return Ok(None);
    };
    let analysed = stored.schema();
    let fields = analysed.iter().zip(optimised.schema().fields()).map(|((table, field), after)| {
        let nullable = field.is_nullable() || after.is_nullable();
        (table.cloned(), Arc::new(field.as_ref().clone().with_nullable(nullable)))
    });
    let schema = DFSchema::new_with_metadata(fields.collect(), analysed.metadata().clone())?;
    Ok((schema.fields() != analysed.fields()).then(|| Arc::new(schema)))
}

/// A join may have `a.id` and `b.id`; a table may not.
pub(super) fn with_unique_names(plan: LogicalPlan) -> Result<LogicalPlan> {
    let schema = plan.schema();
    let mut seen = HashSet::new();
    if schema.fields().iter().all(|field| seen.insert(field.name())) {
        return Ok(plan);
    }
    let rename = |(position, field): (usize, &FieldRef)| {
        column_at(schema, position).alias(format!("{}#{position}", field.name()))
    };
    let columns = schema.fields().iter().enumerate().map(rename).collect();
    project(columns, plan)
}

impl UserDefinedLogicalNodeCore for Lineage {
    fn name(&self) -> &str {
        "Lineage"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        Vec::new()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.0.stored_schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, _: Vec<LogicalPlan>) -> Result<Self> {
        Ok(self.clone())
    }
}

impl fmt::Debug for Lineage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Lineage").field(self.0.plan()).finish()
    }
}

impl PartialEq for Lineage {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Lineage {}

impl PartialOrd for Lineage {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl Hash for Lineage {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
