//! The places where DataFusion's physical filter pushdown goes wrong.

use std::collections::HashSet;

use datafusion::config::ConfigOptions;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};

use super::Plan;

/// An aggregate's filter speaks only for plain columns that have had a value, so under
/// `min(a), max(b + 1)` it drops rows that `max` needs.
pub(super) fn no_filters_from_aggregates(config: &mut ConfigOptions) {
    config.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
}

/// A scan may drop only some of the rows that a dynamic filter excludes. An aggregate would then make
/// groups that never existed, and an expression above it could fail on them.
pub(super) fn stops_filters(node: &Plan) -> bool {
    node.is::<AggregateExec>() || repeats_a_name(node)
}

/// The rule takes a filter through a node by its columns' names, which have lost their tables by now:
/// one on `a.id` can come out on `b.id`.
fn repeats_a_name(node: &Plan) -> bool {
    let repeats = |plans: &[&Plan]| {
        let mut seen = HashSet::new();
        let mut fields =
            plans.iter().flat_map(|plan| plan.properties().eq_properties.schema().fields());
        !fields.all(|field| seen.insert(field.name()))
    };
    let is_union = node.is::<UnionExec>() || node.is::<InterleaveExec>();
    repeats(&[node]) || !is_union && repeats(&node.children())
}
