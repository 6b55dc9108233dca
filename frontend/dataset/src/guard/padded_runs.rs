//! An outer join pads its rows by taking from a column at null indices. Arrow ignores those in runs
//! and dense unions, so such rows would get the value of whichever row came first, and not NULL.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, UnionMode};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, DFSchema, JoinType};
use datafusion::error::Result;
use datafusion::functions_nested::expr_fn::{array_element, make_array};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Projection, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// Carries each such value through the join in a list of one, which is padded rightly.
///
/// Runs last in each pass, since other rules make outer joins and move field accesses beneath them.
#[derive(Debug)]
pub(super) struct PadInLists;

impl OptimizerRule for PadInLists {
    fn name(&self) -> &str {
        "pad_in_lists"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        mut plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Join(join) = &mut plan else { return Ok(Transformed::no(plan)) };
        let padded_sides = match join.join_type {
            JoinType::Left => vec![&mut join.right],
            JoinType::Right => vec![&mut join.left],
            JoinType::Full => vec![&mut join.left, &mut join.right],
            _ => Vec::new(),
        };
        let mut listed = Vec::new();
        for side in padded_sides {
            let columns = in_need_of_lists(side.schema());
            if !columns.is_empty() {
                *side = Arc::new(with_lists(side, &columns)?);
                listed.extend(columns);
            }
        }
        if listed.is_empty() {
            return Ok(Transformed::no(plan));
        }
        let schema = Arc::clone(plan.schema());
        without_lists(plan.recompute_schema()?, &listed, &schema).map(Transformed::yes)
    }
}

/// Leaves out the columns that got their lists in an earlier pass.
fn in_need_of_lists(schema: &DFSchema) -> Vec<Column> {
    let faulty = schema.iter().filter(|(_, field)| is_padded_wrongly(field)).map(Column::from);
    faulty.filter(|column| !schema.has_column_with_unqualified_name(&list_name(column))).collect()
}

/// A struct's fields are read without regard to its own nulls. A null list or map shows no items.
fn is_padded_wrongly(field: &FieldRef) -> bool {
    match field.data_type() {
        DataType::RunEndEncoded(..) | DataType::Union(_, UnionMode::Dense) => true,
        DataType::Union(members, _) => members.iter().any(|(_, member)| is_padded_wrongly(member)),
        DataType::Struct(fields) => fields.iter().any(is_padded_wrongly),
        _ => false,
    }
}

fn list_name(column: &Column) -> String {
    format!("listed#{}", column.quoted_flat_name())
}

/// The columns themselves stay, for the join's conditions.
fn with_lists(side: &Arc<LogicalPlan>, columns: &[Column]) -> Result<LogicalPlan> {
    let list = |column: &Column| make_array(vec![column.clone().into()]).alias(list_name(column));
    let kept = side.schema().columns().into_iter().map(Expr::Column);
    let outputs = kept.chain(columns.iter().map(list)).collect();
    Projection::try_new(outputs, Arc::clone(side)).map(LogicalPlan::Projection)
}

fn without_lists(join: LogicalPlan, listed: &[Column], schema: &DFSchema) -> Result<LogicalPlan> {
    let outputs = schema.iter().map(|(qualifier, field)| {
        let column = Column::from((qualifier, field));
        if !listed.contains(&column) {
            return Ok(column.into());
        }
        let item = array_element(Column::new_unqualified(list_name(&column)).into(), lit(1_i64));
        let metadata = Some(field.metadata()).filter(|pairs| !pairs.is_empty()).map(Into::into);
        let item = item.cast_to(field.data_type(), join.schema())?;
        Ok(item.alias_qualified_with_metadata(column.relation, column.name, metadata))
    });
    let outputs = outputs.collect::<Result<_>>()?;
    Projection::try_new(outputs, Arc::new(join)).map(LogicalPlan::Projection)
}
