//! Moves the partial step of an aggregate into the scan, where it runs on codes and narrow integers.
//! It may pass a join on its way.

mod arithmetic;
mod eager;
mod input;
mod partial;
mod span;
mod state;

use std::ops::RangeInclusive;
use std::sync::Arc;

use charcloth_storage_columnar::{
    Bounds, ColumnSummary, Function, Groups, Key, Measure, SpanAggregator, Summary,
};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};

use self::input::Input;
use self::state::State;
pub(crate) use self::state::has_small_state;
use super::exec::CacheScanExec;
use super::expression::{Expr, Expression, is_flat};
use super::predicate::column;

/// A chunk must shrink to at most this many groups. With more, hashing the rows is as fast.
const MOST_GROUPS: usize = 1024;
/// How many results a function of a column whose values repeat is taken to have.
const COMPUTED_GROUPS: usize = 16;
/// Runs of more rows than this, on average, are folded sooner in the scan than decoded.
const LONGEST_RUN: usize = 16;
/// A partition may take this much for a slot for every key in a span, however few its own rows are.
const SMALL_SPAN_BYTES: usize = 32 << 20;
/// It may take this much if it has rows for each slot, and the budget has room.
const LARGEST_SPAN_BYTES: usize = 1 << 30;

#[derive(Debug)]
pub(crate) struct AggregateInScan;

impl PhysicalOptimizerRule for AggregateInScan {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let optimized = plan.transform_up(|node| {
            let moved = node.downcast_ref().and_then(|aggregate| match into_scan(aggregate) {
                Some(scan) => Some(Arc::new(scan) as Arc<dyn ExecutionPlan>),
                None => Some(Arc::new(eager::beneath_join(aggregate)?)),
            });
            Ok(moved.map_or(Transformed::no(node), Transformed::yes))
        });
        Ok(optimized?.data)
    }

    fn name(&self) -> &str {
        "aggregate_in_scan"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The partial step of an aggregate, over the stored columns.
#[derive(Debug)]
pub(super) struct Aggregation {
    keys: Vec<Key>,
    measures: Vec<Measure>,
    /// One for each aggregate function.
    states: Vec<State>,
    /// The one key's column and all its ordinals, if they are to be grouped by their place in them.
    span: Option<(usize, RangeInclusive<i64>)>,
    /// What it replaces, which is what travels to an executor.
    #[cfg(feature = "cluster")]
    pub origin: Arc<dyn ExecutionPlan>,
}

pub(super) fn into_scan(aggregate: &AggregateExec) -> Option<CacheScanExec> {
    let input = Input::of(aggregate.input()).filter(|_| is_plain_partial(aggregate))?;
    let summary = input.summary();
    let (mut keys, mut groups) = (Vec::new(), 1usize);
    for (expr, _) in aggregate.group_expr().expr() {
        let (key, values) = key(&input.on_table(expr)?, input.table(), summary)?;
        keys.push(key);
        groups = groups.saturating_mul(values);
    }
    let chunk_rows = input.scan.request.snapshot.format().batch_size();
    let (measures, states) = plan_states(aggregate, &input, chunk_rows)?;
    let mut aggregation = Aggregation {
        keys,
        measures,
        states,
        span: None,
        #[cfg(feature = "cluster")]
        origin: Arc::new(aggregate.clone()),
    };
    let mut rows = groups.saturating_mul(summary.chunk_rows.len()).min(summary.rows());
    match aggregation.keys[..] {
        // Without keys there is no hashing to save, and DataFusion has faster accumulators.
        [] if !aggregation.states.iter().all(State::is_native) => return None,
        _ if groups <= MOST_GROUPS => {}
        [Key::Column(column)] if is_clustered(summary.columns.get(column)?, summary) => {}
        [Key::Column(column)] => {
            let (measures, states) = plan_states(aggregate, &input, summary.rows())?;
            let span =
                span(column, &measures, &input).filter(|_| states.iter().all(State::is_native))?;
            rows = span.clone().count();
            aggregation =
                Aggregation { measures, states, span: Some((column, span)), ..aggregation };
        }
        _ => return None,
    }
    let evaluated = aggregation.states.iter().filter(|state| state.evaluates_an_expression());
    if input.computes() && evaluated.count() > 1 {
        return None;
    }
    Some(input.scan.aggregated(aggregation, aggregate.schema(), rows))
}

fn is_plain_partial(aggregate: &AggregateExec) -> bool {
    *aggregate.mode() == AggregateMode::Partial && !aggregate.group_expr().has_grouping_set()
}

/// Whether its input is a scan in this process whose rows, partition after partition, are in the order
/// of its one key, with few rows for each value.
pub(crate) fn is_in_short_runs(aggregate: &AggregateExec) -> bool {
    let has_short_runs = || {
        let [(key, _)] = aggregate.group_expr().expr() else { return None };
        let input = Input::of(aggregate.input()).filter(|input| input.scan.is_local())?;
        let key = input.summary().columns.get(column(&input.on_table(key)?)?)?;
        Some(key.is_sorted && key.distinct * LONGEST_RUN >= input.summary().rows())
    };
    has_short_runs() == Some(true)
}

/// A native sum may be of up to `rows` values.
fn plan_states(
    aggregate: &AggregateExec,
    input: &Input,
    rows: usize,
) -> Option<(Vec<Measure>, Vec<State>)> {
    let mut measures = Vec::new();
    let functions = aggregate.aggr_expr().iter().zip(aggregate.filter_expr());
    let states = functions.map(|(function, filter)| {
        State::plan(function, filter.as_ref(), input, rows, &mut measures)
    });
    let states = states.collect::<Option<_>>()?;
    Some((measures, states))
}

/// A column's ordinals, if there are few enough for each to have a slot, and more rows than that.
fn span(column: usize, measures: &[Measure], input: &Input) -> Option<RangeInclusive<i64>> {
    let Bounds::Ordinals { min, max, .. } = input.summary().columns.get(column)?.statistics.bounds
    else {
        return None;
    };
    let span = min.try_into().ok()?..=max.try_into().ok()?;
    let (rows, ..) = input.scan.size()?;
    let slots = match SpanAggregator::memory_size(&span, measures) {
        bytes if bytes <= SMALL_SPAN_BYTES => max - min,
        bytes if bytes <= LARGEST_SPAN_BYTES => (max - min) * input.scan.splits.len() as i128,
        _ => return None,
    };
    (slots as f64 <= rows).then_some(span)
}

/// Whether each chunk has a narrow range of values that the others do not, as when rows are in order.
/// Then grouping chunk by chunk does as much as grouping them all.
fn is_clustered(column: &ColumnSummary, summary: &Summary) -> bool {
    let Bounds::Ordinals { min, max, .. } = column.statistics.bounds else { return false };
    let is_narrow = column.entries <= summary.chunk_rows.len() * Groups::MOST_SLOTS;
    is_narrow
        && column.entries as u128 / 2 <= max.abs_diff(min)
        && 2 * column.distinct <= summary.rows()
}

/// The key, and about how many values it has in a chunk.
fn key(expr: &Expr, table: &Schema, summary: &Summary) -> Option<(Key, usize)> {
    let entries = |column: usize| {
        Some(summary.columns.get(column)?.entries.div_ceil(summary.chunk_rows.len()))
    };
    if !is_flat(expr, table) {
        return None;
    }
    if let Some(column) = column(expr) {
        return Some((Key::Column(column), entries(column)?));
    }
    let expression = Expression::new(expr, table).ok()?;
    let &[column] = expression.columns() else { return None };
    let repeats = expression.granule().is_some()
        || 2 * summary.columns.get(column)?.entries <= summary.rows();
    repeats.then_some((Key::Computed(expression.memoised()), entries(column)?.min(COMPUTED_GROUPS)))
}
