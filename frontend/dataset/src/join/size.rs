//! Estimates of how many rows a plan over cached tables gives.

use datafusion::common::{JoinSide, JoinType};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::{Plan, column_origins, passed_columns};
use crate::scan::{CacheScanExec, UNKNOWN_SELECTIVITY, column};
use crate::tap::TapExec;

/// The bytes taken for a value of no fixed width, and for a row's place in a hash table.
const VARIABLE_WIDTH: usize = 48;
const TABLE_ENTRY: usize = 64;

#[derive(Debug, Clone)]
pub(super) struct Size {
    pub rows: f64,
    /// The rows of the largest table beneath, before any filter.
    pub table_rows: f64,
    /// How many values each column has before any filter. Counted so, a filter on one side of a join
    /// shrinks the join by as much.
    pub domains: Vec<f64>,
}

impl Size {
    /// `None` unless the plan only scans caches, and filters, projects, joins and groups.
    pub fn of(plan: &Plan) -> Option<Self> {
        if let Some(scan) = plan.downcast_ref::<CacheScanExec>() {
            let (rows, table_rows, domains) = scan.size()?;
            return Some(Self { rows, table_rows, domains });
        }
        if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
            return Self::of_join(join);
        }
        let [input] = plan.children()[..] else { return None };
        let input = Self::of(input)?;
        if plan.downcast_ref().is_some_and(TapExec::is_for_join) {
            Some(input)
        } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            Some(Self {
                domains: passed_columns(projection).map(|column| input.domain(column)).collect(),
                ..input
            })
        } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
            let kept = filter
                .projection()
                .as_ref()
                .map(|kept| kept.iter().map(|&column| input.domains[column]).collect());
            Some(Self {
                rows: input.rows * UNKNOWN_SELECTIVITY,
                domains: kept.unwrap_or(input.domains),
                ..input
            })
        } else {
            Some(input.grouped(plan.downcast_ref()?, plan.schema().fields().len()))
        }
    }

    /// About what a join's table of these rows would take.
    pub fn bytes(&self, plan: &Plan) -> f64 {
        let schema = plan.schema();
        let widths = schema
            .fields()
            .iter()
            .map(|field| field.data_type().primitive_width().unwrap_or(VARIABLE_WIDTH));
        self.rows * (TABLE_ENTRY + widths.sum::<usize>()) as f64
    }

    /// A computed column may differ on every row.
    fn domain(&self, column: Option<usize>) -> f64 {
        column.map_or(self.table_rows, |column| self.domains[column])
    }

    fn grouped(self, aggregate: &AggregateExec, width: usize) -> Self {
        let keys = aggregate.group_expr().expr().iter();
        let mut domains: Vec<_> = keys.map(|(key, _)| self.domain(column(key))).collect();
        let groups: f64 = domains.iter().product();
        // The partial step has counted the groups already.
        let is_counted =
            aggregate.mode().input_mode() == AggregateInputMode::Partial && groups > 1.0;
        let table_rows = groups.min(self.table_rows);
        domains.resize(width, table_rows);
        Self {
            rows: if is_counted { self.rows } else { self.rows.min(groups) },
            table_rows,
            domains,
        }
    }

    /// The rows of an inner join, given each key's domain on this side and on the other.
    pub fn matches(&self, other: &Self, keys: impl Iterator<Item = (f64, f64)>) -> f64 {
        let (widest, product) = keys
            .map(|(a, b)| a.max(b))
            .fold((1.0, 1.0), |(widest, product): (f64, f64), domain| {
                (widest.max(domain), product * domain)
            });
        // Keys that come together, as a composite primary key's do, have far fewer values than their product.
        self.rows * other.rows / widest.max(product.min(self.table_rows).min(other.table_rows))
    }

    fn of_join(join: &HashJoinExec) -> Option<Self> {
        let (left, right) = (Self::of(join.left())?, Self::of(join.right())?);
        let keys = join.on().iter().map(|(l, r)| (left.domain(column(l)), right.domain(column(r))));
        let matches =
            left.matches(&right, keys) * join.filter().map_or(1.0, |_| UNKNOWN_SELECTIVITY);
        let unmatched = |side: &Self| (side.rows - matches).max(side.rows * UNKNOWN_SELECTIVITY);
        let rows = match join.join_type() {
            JoinType::Inner => matches,
            JoinType::Left => matches.max(left.rows),
            JoinType::Right => matches.max(right.rows),
            JoinType::Full => matches.max(left.rows).max(right.rows),
            JoinType::LeftSemi => matches.min(left.rows),
            JoinType::RightSemi => matches.min(right.rows),
            JoinType::LeftAnti => unmatched(&left),
            JoinType::RightAnti => unmatched(&right),
            JoinType::LeftMark => left.rows,
            JoinType::RightMark => right.rows,
        };
        let domains = column_origins(join).into_iter().map(|origin| match origin.side {
            JoinSide::Left => left.domains[origin.index],
            JoinSide::Right => right.domains[origin.index],
            JoinSide::None => 2.0,
        });
        Some(Self {
            rows,
            table_rows: left.table_rows.max(right.table_rows),
            domains: domains.collect(),
        })
    }
}
