//! Keeps faults of DataFusion's from changing an answer. Each shows in some plans and not in
//! others, so a cache would bring them in or take them out.

mod cast_bounds;
mod constant_filter;
mod empty_change;
mod fence;
mod field_access;
mod float_extremes;
mod null_in_list;
mod padded_constants;
mod padded_runs;
mod pushdown;
mod repeated_projection;
mod signed_zeros;
mod skipped_row_groups;
mod sorted_limit;
mod supervised;
mod swapped_names;
mod top_groups;
mod unsorted_merge;
mod unwrapped_cast;

use std::any::Any;
use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::aggregate_statistics::AggregateStatistics;
use datafusion::physical_optimizer::ensure_requirements::EnsureRequirements;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_optimizer::topk_aggregation::TopKAggregation;
use datafusion::physical_plan::ExecutionPlan;

use self::empty_change::SkipEmptyChanges;
use self::fence::Fenced;
use self::float_extremes::OrderFloatExtremes;
use self::null_in_list::UnlistNulls;
use self::padded_constants::HidePaddedConstants;
use self::padded_runs::PadInLists;
use self::repeated_projection::KeepRepeatedProjections;
use self::skipped_row_groups::KeepOrderUnderLimits;
use self::supervised::Supervised;
pub(crate) use self::swapped_names::statement_to_plan;
use self::unsorted_merge::SortBeforeMerging;
use self::unwrapped_cast::KeepLossyCasts;

pub(crate) use self::padded_constants::without_constants;
pub(crate) use self::signed_zeros::equates_zeros;
#[cfg(feature = "cluster")]
pub(crate) use self::{float_extremes::Extreme, unwrapped_cast::Opaque};

type Plan = Arc<dyn ExecutionPlan>;

pub(crate) fn install(builder: &mut SessionStateBuilder) {
    let rules = &mut builder.optimizer().get_or_insert_default().rules;
    if let Some(place) = rules.iter().position(|rule| rule.name() == "optimize_projections") {
        rules.insert(place, Arc::new(KeepRepeatedProjections));
    }
    if let Some(place) = rules.iter().position(|rule| rule.name() == "simplify_expressions") {
        rules.insert(place, Arc::new(KeepLossyCasts));
        rules.insert(place, Arc::new(UnlistNulls));
    }
    rules.push(Arc::new(PadInLists));
    rules.push(Arc::new(SkipEmptyChanges));
    for rule in rules {
        let supervise = match rule.name() {
            "push_down_filter" => constant_filter::keep_above_totals,
            "push_down_leaf_projections" => field_access::leave_if_stuck,
            _ => continue,
        };
        *rule = Arc::new(Supervised { rule: Arc::clone(rule), supervise });
    }
    let rules = &mut builder.physical_optimizers().get_or_insert_default().rules;
    rules.insert(0, Arc::new(OrderFloatExtremes));
    if let Some(place) = rules.iter().position(|rule| rule.name() == "EnsureRequirements") {
        rules.insert(place, Arc::new(HidePaddedConstants));
    }
    if let Some(place) = rules.iter().position(|rule| rule.name() == "SanityCheckPlan") {
        rules.insert(place, Arc::new(SortBeforeMerging));
        rules.insert(place, Arc::new(KeepOrderUnderLimits));
    }
    for rule in rules {
        let any: &dyn Any = rule.as_ref();
        let (needs_fence, restrict): (fn(&Plan) -> bool, _) = if any.is::<FilterPushdown>() {
            (pushdown::stops_filters, Some(pushdown::no_filters_from_aggregates as _))
        } else if any.is::<AggregateStatistics>() {
            (cast_bounds::casts, None)
        } else if any.is::<TopKAggregation>() {
            (top_groups::misleads_top_groups, None)
        } else if any.is::<EnsureRequirements>() {
            (sorted_limit::picks_rows_by_place, None)
        } else {
            continue;
        };
        *rule = Arc::new(Fenced { rule: Arc::clone(rule), needs_fence, restrict });
    }
}
