//! Groupings of cached rows that need no hash table.
//!
//! With many groups, most of DataFusion's time goes in finding each row's group. Where the one key is
//! an integer, its place in the rows or in its own range tells the group. The figures are still those
//! of DataFusion's accumulators. Neither method travels, so a cluster's plans are left as they are.

mod accumulators;
mod exec;
mod runs;
mod slots;
mod steps;

use std::sync::Arc;

use charcloth_storage_columnar::ordinal;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, InputOrderMode};

use self::exec::GroupExec;
pub(crate) use self::slots::budget_for_slots;
use crate::scan::{has_small_state, is_in_short_runs, reads_local_cache};

type Plan = Arc<dyn ExecutionPlan>;

/// Puts one operator in place of both steps of a grouping whose rows are in the order of its key. It
/// comes before exchanges are put in the plan, since it needs none.
#[derive(Debug)]
pub(crate) struct GroupRuns;

impl PhysicalOptimizerRule for GroupRuns {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        // DataFusion keeps an order that it knows of, which may spare a sort or end a query early.
        let may_use_order = |partial: &AggregateExec| {
            *partial.input_order_mode() != InputOrderMode::Linear
                && plan.exists(|node| Ok(node.is::<SortExec>())).unwrap_or(true)
        };
        replace_aggregates(Arc::clone(&plan), |last| {
            let partial = last.input().downcast_ref::<AggregateExec>();
            let Some(partial) = partial.filter(|partial| {
                matches!(last.mode(), AggregateMode::Final | AggregateMode::FinalPartitioned)
                    && *partial.mode() == AggregateMode::Partial
                    && partial.aggr_expr().iter().all(|function| has_small_state(function))
                    && is_in_short_runs(partial)
                    && !is_spread_later(partial.input(), config)
                    && !may_use_order(partial)
            }) else {
                return Ok(None);
            };
            let both = steps::in_mode(partial, AggregateMode::Single, Arc::clone(partial.input()))?;
            Ok((both.schema() == last.schema()).then(|| GroupExec::of_runs(both)))
        })
    }

    fn name(&self) -> &str {
        "group_runs"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Gives slots to the steps that are left. It comes last, and changes nothing that other rules see.
#[derive(Debug)]
pub(crate) struct GroupInSlots;

impl PhysicalOptimizerRule for GroupInSlots {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        replace_aggregates(plan, |step| {
            let is_apt = *step.input_order_mode() == InputOrderMode::Linear
                && !step.input().boundedness().is_unbounded()
                && reads_local_cache(step.input());
            Ok(is_apt.then(|| GroupExec::of_slots(step.clone())))
        })
    }

    fn name(&self) -> &str {
        "group_in_slots"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Offers each step that has one key, whose values are equal just when their ordinals are.
fn replace_aggregates(
    plan: Plan,
    replacement: impl Fn(&AggregateExec) -> Result<Option<GroupExec>>,
) -> Result<Plan> {
    let is_integer = |step: &AggregateExec| {
        let schema = step.schema();
        let key = schema.field(0).data_type();
        ordinal::supports(key) && !key.is_floating()
    };
    let is_unordered = |function: &Arc<AggregateFunctionExpr>| {
        function.order_bys().is_empty() && function.groups_accumulator_supported()
    };
    let replace = |node: Plan| {
        let step = node.downcast_ref::<AggregateExec>().filter(|step| {
            step.group_expr().expr().len() == 1
                && step.group_expr().is_single()
                && step.limit_options().is_none()
                && is_integer(step)
                && step.aggr_expr().iter().all(is_unordered)
        });
        Ok(match step.map(&replacement).transpose()?.flatten() {
            Some(group) => Transformed::yes(Arc::new(group) as _),
            None => Transformed::no(node),
        })
    };
    Ok(plan.transform_up(replace)?.data)
}

/// Whether a later rule may deal the batches beneath to more partitions, which would break up runs.
fn is_spread_later(plan: &Plan, config: &ConfigOptions) -> bool {
    let wants_more = |node: &Plan| Ok(node.benefits_from_input_partitioning().contains(&true));
    plan.output_partitioning().partition_count() < config.execution.target_partitions
        && plan.exists(wants_more).unwrap_or(true)
}
