//! The last steps of a query, planned for the few rows that reach them.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};

use crate::join::estimated_rows;
use crate::scan::tell_of_top_k;

type Plan = Arc<dyn ExecutionPlan>;

/// One task merges this many partial groups sooner than they could be dealt out to several.
const FEW_GROUPS: f64 = 65_536.0;

#[derive(Debug)]
pub(crate) struct FinishSmall;

impl PhysicalOptimizerRule for FinishSmall {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let optimized = plan.transform_up(|node| {
            Ok(match in_one_task(&node, config).or_else(|| tell_of_top_k(&node)) {
                Some(better) => Transformed::yes(better),
                None => Transformed::no(node),
            })
        });
        Ok(optimized?.data)
    }

    fn name(&self) -> &str {
        "finish_small"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The final step of a small grouping, without an exchange before it.
fn in_one_task(plan: &Plan, config: &ConfigOptions) -> Option<Plan> {
    let last = plan.downcast_ref::<AggregateExec>();
    let last = last.filter(|last| *last.mode() == AggregateMode::FinalPartitioned)?;
    // Each task may give every group.
    if estimated_rows(last.input())? * config.execution.target_partitions as f64 > FEW_GROUPS {
        return None;
    }
    let single = AggregateExec::try_new(
        AggregateMode::Final,
        last.group_expr().clone(),
        last.aggr_expr().to_vec(),
        last.filter_expr().to_vec(),
        Arc::clone(last.input()),
        last.input_schema(),
    );
    let single: Plan = Arc::new(single.ok()?.with_limit_options(last.limit_options()));
    (single.schema() == plan.schema()).then_some(single)
}
