//! An outer join pads its rows by taking from a column at null indices, and Arrow ignores those in a
//! run-end encoded column. Such rows would get the value of whichever row came first, and not NULL.

use std::sync::Arc;

use datafusion::arrow::compute::can_cast_types;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, JoinType};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, cast};
use datafusion::optimizer::AnalyzerRule;

/// Runs before type coercion, so that the join's conditions are fitted to the decoded columns.
#[derive(Debug)]
pub(super) struct DecodeRunsInOuterJoins;

impl AnalyzerRule for DecodeRunsInOuterJoins {
    fn name(&self) -> &str {
        "decode_runs_in_outer_joins"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let guarded = plan.transform_up_with_subqueries(|node| {
            let is_outer = matches!(&node, LogicalPlan::Join(join)
                if matches!(join.join_type, JoinType::Left | JoinType::Right | JoinType::Full));
            if !is_outer || !has_runs(node.schema()) {
                return Ok(Transformed::no(node));
            }
            let schema = Arc::clone(node.schema());
            let decode = |input: LogicalPlan| {
                let schema = Arc::clone(input.schema());
                recast(input, &schema, |encoded| values_of(encoded).cloned()).map(Transformed::yes)
            };
            let join = node.map_children(decode)?.data.recompute_schema()?;
            recast(join, &schema, |encoded| values_of(encoded).map(|_| encoded.clone()))
                .map(Transformed::yes)
        });
        Ok(guarded?.data)
    }
}

fn has_runs(schema: &DFSchema) -> bool {
    schema.fields().iter().any(|field| values_of(field.data_type()).is_some())
}

fn values_of(encoded: &DataType) -> Option<&DataType> {
    let DataType::RunEndEncoded(_, values) = encoded else { return None };
    Some(values.data_type()).filter(|values| can_cast_types(values, encoded))
}

/// The columns of `input`, each cast if `target` has a type for its field in `schema`.
fn recast(
    input: LogicalPlan,
    schema: &DFSchema,
    target: impl Fn(&DataType) -> Option<DataType>,
) -> Result<LogicalPlan> {
    let columns = schema.iter().map(|(qualifier, field)| {
        let column = Expr::Column((qualifier, field).into());
        match target(field.data_type()) {
            Some(to) => cast(column, to).alias_qualified(qualifier.cloned(), field.name()),
            None => column,
        }
    });
    Projection::try_new(columns.collect(), Arc::new(input)).map(LogicalPlan::Projection)
}
