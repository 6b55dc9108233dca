//! Moves the partial step of an aggregate beneath a join, into the scan that probes it.
//!
//! Rows with one key meet the same rows of the build side. So if the functions read only the scan, and
//! the groups nothing of it but that key, one partial state can go through the join for them all.

use std::sync::Arc;

use charcloth_storage_columnar::{Fold, Measure};
use datafusion::common::{JoinSide, JoinType, ScalarValue};
use datafusion::physical_expr::expressions::{CaseExpr, Column, IsNullExpr, Literal};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::joins::utils::ColumnIndex;
use datafusion::physical_plan::joins::{HashJoinExec, HashJoinExecBuilder};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::input::{Input, Projections};
use super::state::State;
use super::{Aggregation, into_scan, is_plain_partial};
use crate::join::{column_origins, estimated_rows};
use crate::scan::exec::CacheScanExec;
use crate::scan::expression::{Expr, replace_columns};
use crate::scan::predicate::column;

type Plan = Arc<dyn ExecutionPlan>;

/// The join must have been going to give this many rows for each partial state that it now takes.
const LEAST_SAVING: f64 = 3.0;

pub(super) fn beneath_join(aggregate: &AggregateExec) -> Option<ProjectionExec> {
    let (projections, plan) = Projections::of(aggregate.input());
    let join = plan.downcast_ref::<HashJoinExec>().filter(|join| {
        use JoinType::{Full, Inner, Left, Right};
        is_plain_partial(aggregate)
            && aggregate.filter_expr().iter().all(Option::is_none)
            && matches!(join.join_type(), Inner | Left | Right | Full)
            && join.filter().is_none()
            && plan.fetch().is_none()
            && Input::of(join.right()).is_some_and(|probe| probe.scan.is_local())
    })?;
    let [(build_key, probe_key)] = join.on() else { return None };
    let (key, origins) = (column(probe_key)?, column_origins(join));
    let moved = |expr: &Expr, place: &dyn Fn(&ColumnIndex) -> Option<usize>| {
        with_places(&projections.inlined(expr)?, |column| place(&origins[column]))
    };

    // The new join gives the build side's columns, the key, and the states.
    let key_place = join.left().schema().fields().len();
    let in_new_join = |origin: &ColumnIndex| match origin.side {
        JoinSide::Left => Some(origin.index),
        _ => (origin.index == key).then_some(key_place),
    };
    let groups = aggregate.group_expr().expr().iter();
    let groups = groups.map(|(group, _)| moved(group, &in_new_join)).collect::<Option<Vec<_>>>()?;

    let in_probe = |origin: &ColumnIndex| (origin.side == JoinSide::Right).then_some(origin.index);
    let functions = aggregate.aggr_expr().iter().map(|function| {
        let arguments = function.expressions().into_iter();
        let arguments = arguments.map(|argument| moved(&argument, &in_probe));
        let arguments =
            arguments.collect::<Option<_>>().filter(|_| function.order_bys().is_empty());
        function.with_new_expressions(arguments?, Vec::new()).map(Arc::new)
    });
    let key_name = join.right().schema().field(key).name().clone();
    let by_key = AggregateExec::try_new(
        AggregateMode::Partial,
        PhysicalGroupBy::new_single(vec![(Arc::clone(probe_key), key_name.clone())]),
        functions.collect::<Option<_>>()?,
        aggregate.filter_expr().to_vec(),
        Arc::clone(join.right()),
        join.right().schema(),
    );
    let scan = into_scan(&by_key.ok()?)?;
    let aggregation = scan.aggregation.clone()?;
    // The scan also has rows that the join would have dropped.
    if !aggregation.states.iter().all(State::cannot_fail)
        || estimated_rows(plan)? < LEAST_SAVING * states_given(&scan, &aggregation)?
    {
        return None;
    }

    let on = vec![(Arc::clone(build_key), Arc::new(Column::new(&key_name, 0)) as _)];
    let is_padded = matches!(join.join_type(), JoinType::Left | JoinType::Full);
    let joined =
        HashJoinExecBuilder::new(Arc::clone(join.left()), Arc::new(scan), on, *join.join_type())
            .with_partition_mode(*join.partition_mode())
            .with_null_equality(join.null_equality())
            .build_exec()
            .ok()?;
    let states = states(&aggregation, &joined, key_place + 1, is_padded)?;
    let schema = aggregate.schema();
    let names = schema.fields().iter().map(|field| field.name().clone());
    ProjectionExec::try_new(groups.into_iter().chain(states).zip(names), joined).ok()
}

/// `None` unless each of its columns has a new place.
fn with_places(expr: &Expr, place: impl Fn(usize) -> Option<usize>) -> Option<Expr> {
    collect_columns(expr).iter().try_for_each(|column| place(column.index()).map(drop))?;
    let moved = |column: &Column| Column::new(column.name(), place(column.index()).unwrap_or(0));
    replace_columns(expr, |column| Arc::new(moved(column))).ok()
}

/// About how many partial states the scan gives. With a span, each partition gives its own.
fn states_given(scan: &CacheScanExec, aggregation: &Aggregation) -> Option<f64> {
    let partitions = (scan as &dyn ExecutionPlan).output_partitioning().partition_count();
    Some(scan.size()?.0 * aggregation.span.as_ref().map_or(1, |_| partitions) as f64)
}

/// The states among the columns of `joined`, from the place `first`. Those that a join has padded
/// must be the states of one row of nulls, which for all but a count are null.
fn states(
    aggregation: &Aggregation,
    joined: &Plan,
    first: usize,
    is_padded: bool,
) -> Option<Vec<Expr>> {
    let schema = joined.schema();
    let columns = schema.fields().iter().enumerate().skip(first);
    let mut columns = columns.map(|(place, field)| Arc::new(Column::new(field.name(), place)) as _);
    let mut states = Vec::new();
    for state in &aggregation.states {
        let measure = match state {
            State::Native(measure, _) if is_padded => Some(&aggregation.measures[*measure]),
            _ => None,
        };
        match measure {
            Some(Measure { fold: Fold::Count, of }) => {
                states.push(or_else(columns.next()?, of.columns().is_empty().into())?);
            }
            Some(measure) if measure.of.columns().is_empty() => return None,
            _ => states.extend(columns.by_ref().take(state.figures()?.len())),
        }
    }
    Some(states)
}

fn or_else(count: Expr, padding: i64) -> Option<Expr> {
    let is_padded = Arc::new(IsNullExpr::new(Arc::clone(&count)));
    let padding = Arc::new(Literal::new(ScalarValue::from(padding)));
    Some(Arc::new(CaseExpr::try_new(None, vec![(is_padded, padding)], Some(count)).ok()?))
}
