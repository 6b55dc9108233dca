//! DataFusion leaves out a sort where a column is constant, and may then lose sight of that above a
//! union or a join. Its last check refuses the merge whose input it no longer knows to be sorted.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

use super::Plan;

/// Runs just before that check.
#[derive(Debug)]
pub(super) struct SortBeforeMerging;

impl PhysicalOptimizerRule for SortBeforeMerging {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let sorted = plan.transform_up(|node| {
            let Some(merge) = node.downcast_ref::<SortPreservingMergeExec>() else {
                return Ok(Transformed::no(node));
            };
            let (input, order) = (merge.input(), merge.expr());
            if input.equivalence_properties().ordering_satisfy(order.clone())? {
                return Ok(Transformed::no(node));
            }
            let sort = SortExec::new(order.clone(), Arc::clone(input));
            let sort = Arc::new(sort.with_preserve_partitioning(true));
            replace_children_if_necessary(node, vec![sort]).map(Transformed::yes)
        });
        Ok(sorted?.data)
    }

    fn name(&self) -> &str {
        "sort_before_merging"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
