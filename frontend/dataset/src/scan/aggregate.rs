//! Moves the partial step of an aggregate into the scan, where it runs on codes and narrow integers.

mod arithmetic;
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
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::projection::ProjectionExec;

use self::state::State;
use super::exec::CacheScanExec;
use super::expression::{Expr, Expression, is_flat, is_movable, replace_columns};
use super::predicate::column;

/// A chunk must shrink to at most this many groups. With more, hashing the rows is as fast.
const MOST_GROUPS: usize = 1024;
/// How many results a function of a column whose values repeat is taken to have.
const COMPUTED_GROUPS: usize = 16;
/// Inlining a column that is used twice doubles its expression, so a chain of them has to stop.
const LARGEST_INLINED: usize = 64;
/// The most memory that a partition takes for a slot for every key in a span.
const LARGEST_SPAN_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub(crate) struct AggregateInScan;

impl PhysicalOptimizerRule for AggregateInScan {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let optimized = plan.transform_up(|node| {
            Ok(match node.downcast_ref().and_then(into_scan) {
                Some(scan) => Transformed::yes(Arc::new(scan)),
                None => Transformed::no(node),
            })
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
    if *aggregate.mode() != AggregateMode::Partial || aggregate.group_expr().has_grouping_set() {
        return None;
    }
    let input = Input::of(aggregate.input())?;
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
    let fits = SpanAggregator::memory_size(&span, measures) <= LARGEST_SPAN_BYTES;
    (fits && (max - min) as f64 <= rows).then_some(span)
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

/// A scan under any number of projections, the topmost first.
struct Input<'a> {
    projections: Vec<&'a ProjectionExec>,
    scan: &'a CacheScanExec,
}

impl<'a> Input<'a> {
    fn of(mut plan: &'a Arc<dyn ExecutionPlan>) -> Option<Self> {
        let mut projections = Vec::new();
        while let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            projections.push(projection);
            plan = projection.input();
        }
        let scan = plan.downcast_ref::<CacheScanExec>().filter(|scan| scan.gives_all_rows())?;
        Some(Self { projections, scan })
    }

    /// Whether a projection computes something, which each expression that uses it would do again.
    fn computes(&self) -> bool {
        let mut outputs = self.projections.iter().flat_map(|projection| projection.expr());
        outputs.any(|output| column(&output.expr).is_none())
    }

    fn table(&self) -> &'a Schema {
        self.scan.request.snapshot.format().schema()
    }

    fn summary(&self) -> &'a Summary {
        self.scan.request.snapshot.summary()
    }

    /// An expression on the topmost node's output, as one on the stored columns.
    fn on_table(&self, expr: &Expr) -> Option<Expr> {
        let inline = |expr: Expr, projection: &&ProjectionExec| {
            let source = |column: &Column| Arc::clone(&projection.expr()[column.index()].expr);
            replace_columns(&expr, source).ok().filter(|expr| node_count(expr) <= LARGEST_INLINED)
        };
        let expr = self.projections.iter().try_fold(Arc::clone(expr), inline)?;
        self.scan.on_table(&expr).ok().filter(is_movable)
    }
}

fn node_count(expr: &Expr) -> usize {
    1 + expr.children().into_iter().map(node_count).sum::<usize>()
}
