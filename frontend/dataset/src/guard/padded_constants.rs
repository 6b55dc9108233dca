//! A column that is constant on the optional side of an outer join is still taken for constant
//! above it, where some rows have NULL. Sorts then skip it, and windows and groupings mix its values.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{
    HashJoinExec, NestedLoopJoinExec, PiecewiseMergeJoinExec, SortMergeJoinExec,
};
use datafusion::physical_plan::{ExecutionPlanProperties, PlanProperties};

use super::Plan;
use super::signed_zeros::filters_on_zero;
use crate::tap::Role;

/// Runs just before sorts are placed. It also hides [zeros](super::signed_zeros).
#[derive(Debug)]
pub(super) struct HidePaddedConstants;

impl PhysicalOptimizerRule for HidePaddedConstants {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let hidden = plan.transform_up(|node| {
            if filters_on_zero(&node) {
                return Ok(Transformed::yes(Role::HideConstants.over(node)));
            }
            let is_padded = match join_type(&node) {
                Some(JoinType::Left) => [false, true],
                Some(JoinType::Right) => [true, false],
                Some(JoinType::Full) => [true, true],
                _ => return Ok(Transformed::no(node)),
            };
            let misleads = node.children().into_iter().zip(is_padded).any(|(side, is_padded)| {
                is_padded && !side.equivalence_properties().constants().is_empty()
            });
            // Above the join, which may itself need no sort because of them.
            Ok(if misleads {
                Transformed::yes(Role::HideConstants.over(node))
            } else {
                Transformed::no(node)
            })
        });
        Ok(hidden?.data)
    }

    fn name(&self) -> &str {
        "hide_padded_constants"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn join_type(node: &Plan) -> Option<JoinType> {
    (node.downcast_ref::<HashJoinExec>().map(|join| *join.join_type()))
        .or(node.downcast_ref::<NestedLoopJoinExec>().map(|join| *join.join_type()))
        .or(node.downcast_ref().map(SortMergeJoinExec::join_type))
        .or(node.downcast_ref().map(PiecewiseMergeJoinExec::join_type))
}

/// Only the orderings are left of what was known of the values.
pub(crate) fn without_constants(properties: &PlanProperties) -> PlanProperties {
    let known = &properties.eq_properties;
    let orderings = known.oeq_class().iter().cloned();
    let known = EquivalenceProperties::new_with_orderings(Arc::clone(known.schema()), orderings);
    properties.clone().with_eq_properties(known)
}
