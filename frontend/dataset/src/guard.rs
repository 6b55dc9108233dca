//! Keeps faults of DataFusion's from changing an answer. Each shows in some plans and not in
//! others, so a cache would bring them in or take them out.

mod cast_bounds;
mod constant_filter;
mod float_extremes;
mod pushdown;
mod repeated_projection;
mod unwrapped_cast;

use std::any::Any;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::aggregate_statistics::AggregateStatistics;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_plan::ExecutionPlan;

use self::cast_bounds::DistrustCastBounds;
use self::constant_filter::KeepFiltersAboveTotals;
use self::float_extremes::OrderFloatExtremes;
use self::pushdown::SafePushdown;
use self::repeated_projection::KeepRepeatedProjections;
use self::unwrapped_cast::KeepLossyCasts;
use crate::tap::{Role, TapExec};

type Plan = Arc<dyn ExecutionPlan>;

pub(crate) fn install(builder: &mut SessionStateBuilder) {
    let rules = &mut builder.optimizer().get_or_insert_default().rules;
    if let Some(place) = rules.iter().position(|rule| rule.name() == "optimize_projections") {
        rules.insert(place, Arc::new(KeepRepeatedProjections));
    }
    if let Some(place) = rules.iter().position(|rule| rule.name() == "simplify_expressions") {
        rules.insert(place, Arc::new(KeepLossyCasts));
    }
    for rule in rules.iter_mut().filter(|rule| rule.name() == "push_down_filter") {
        *rule = Arc::new(KeepFiltersAboveTotals(Arc::clone(rule)));
    }
    let rules = &mut builder.physical_optimizers().get_or_insert_default().rules;
    rules.insert(0, Arc::new(OrderFloatExtremes));
    for rule in rules {
        let any: &dyn Any = rule.as_ref();
        if any.is::<FilterPushdown>() {
            *rule = Arc::new(SafePushdown(Arc::clone(rule)));
        } else if any.is::<AggregateStatistics>() {
            *rule = Arc::new(DistrustCastBounds(Arc::clone(rule)));
        }
    }
}

/// Optimizes `plan` with a fence above some nodes, which no filter and no exact figure gets past.
fn with_fences(
    plan: Plan,
    needs_one: fn(&Plan) -> bool,
    optimize: impl FnOnce(Plan) -> Result<Plan>,
) -> Result<Plan> {
    let fence = |node| {
        if needs_one(&node) {
            Transformed::yes(Role::Fence.over(node))
        } else {
            Transformed::no(node)
        }
    };
    let fenced = plan.transform_up(|node| Ok(fence(node)))?;
    let optimized = optimize(fenced.data)?;
    if !fenced.transformed {
        return Ok(optimized);
    }
    let unfence = |node: Plan| match node.downcast_ref() {
        Some(TapExec { input, role: Role::Fence }) => Transformed::yes(Arc::clone(input)),
        _ => Transformed::no(node),
    };
    Ok(optimized.transform_up(|node| Ok(unfence(node)))?.data)
}
