//! Filters and projections of one table, in a form that forgets their aliases and their nesting.

use std::hash::{DefaultHasher, Hash, Hasher};

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};

use super::implication::is_same;
use crate::source::Source;

/// Its expressions are over the table's own columns, unqualified.
pub(super) struct Selection {
    pub source: Source,
    /// A hash of `source`.
    pub digest: u64,
    /// What each row has passed, in the order that it was tested.
    pub filters: Vec<Expr>,
    pub outputs: Vec<Expr>,
    /// How many rows are enough.
    pub fetch: Option<usize>,
}

impl Selection {
    /// The scan, if `plan` only filters, projects and renames it.
    pub fn scan_beneath(plan: &LogicalPlan) -> Option<&TableScan> {
        match std::iter::successors(Some(plan), |&node| input(node)).last()? {
            LogicalPlan::TableScan(scan) => Some(scan),
            _ => None,
        }
    }

    /// `None` too if a computed column is used in another expression: to write that out could
    /// repeat its work many times.
    pub fn of(plan: &LogicalPlan) -> Option<Self> {
        let mut selection = Self::of_scan(Self::scan_beneath(plan)?);
        let layers: Vec<_> = std::iter::successors(Some(plan), |&node| input(node)).collect();
        for layer in layers.into_iter().rev() {
            if layer.contains_outer_reference() {
                return None;
            }
            match layer {
                // Its scan may have stopped before the rows that pass.
                LogicalPlan::Filter(_) if selection.fetch.is_some() => return None,
                LogicalPlan::Filter(filter) => {
                    let tests = split_conjunction(&filter.predicate).into_iter();
                    let tests = tests.map(|test| selection.resolve(test, filter.input.schema()));
                    let tests: Vec<_> = tests.collect::<Option<_>>()?;
                    // A scan repeats those that it cannot be trusted with, perhaps not all.
                    selection.filters.retain(|old| !tests.iter().any(|new| is_same(old, new)));
                    selection.filters.extend(tests);
                }
                LogicalPlan::Projection(projection) => {
                    let resolve = |expr| selection.resolve(expr, projection.input.schema());
                    selection.outputs =
                        projection.expr.iter().map(resolve).collect::<Option<_>>()?;
                }
                _ => {}
            }
        }
        Some(selection)
    }

    fn of_scan(scan: &TableScan) -> Self {
        let source = Source::new(&scan.source);
        let mut hasher = DefaultHasher::new();
        source.hash(&mut hasher);
        let fields = scan.projected_schema.fields().iter();
        Self {
            source,
            digest: hasher.finish(),
            filters: scan.filters.iter().cloned().map(unnormalize_col).collect(),
            outputs: fields.map(|field| Expr::Column(Column::from_name(field.name()))).collect(),
            fetch: scan.fetch,
        }
    }

    /// `expr`, which is over the outputs under the names of `schema`, over the table.
    fn resolve(&self, expr: &Expr, schema: &DFSchema) -> Option<Expr> {
        let expr = expr.clone().unalias_nested().data;
        let only_renames = matches!(expr, Expr::Column(_));
        let mut is_plain = true;
        let resolved = expr.transform_up(|part| {
            let Expr::Column(column) = &part else { return Ok(Transformed::no(part)) };
            let made = schema.maybe_index_of_column(column).map(|place| &self.outputs[place]);
            let made = made.filter(|made| only_renames || matches!(made, Expr::Column(_)));
            is_plain &= made.is_some();
            Ok(Transformed::yes(made.cloned().unwrap_or(part)))
        });
        Some(resolved.ok()?.data).filter(|_| is_plain)
    }
}

fn input(node: &LogicalPlan) -> Option<&LogicalPlan> {
    match node {
        LogicalPlan::Filter(filter) => Some(&filter.input),
        LogicalPlan::Projection(projection) => Some(&projection.input),
        LogicalPlan::SubqueryAlias(alias) => Some(&alias.input),
        _ => None,
    }
}
