//! A plan as the journal keeps it: its operators and tables, and none of its expressions.

use std::collections::VecDeque;

use charcloth_journal::{MOST_STEPS, Step};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;

use crate::plan::CachedTable;
use crate::scan::SnapshotTable;
use crate::source::provider_as;

/// `last`, if there is one, and then the nodes of `plan` from its root. Each step's id is its place.
pub(crate) fn steps(plan: &LogicalPlan, last: Option<Step>) -> Vec<Step> {
    let mut steps = Vec::from_iter(last.map(|last| Step { parents: vec![1], ..last }));
    let mut waiting = VecDeque::from([plan.clone()]);
    while steps.len() < MOST_STEPS
        && let Some(node) = waiting.pop_front()
    {
        let (id, next) = (steps.len() as u32, (steps.len() + 1 + waiting.len()) as u32);
        let inputs = inputs(&node);
        let parents = (next..).take(inputs.len()).collect();
        waiting.extend(inputs);
        steps.push(Step { id, parents, ..step(&node) });
    }
    steps
}

fn inputs(node: &LogicalPlan) -> Vec<LogicalPlan> {
    let mut inputs: Vec<_> = node.inputs().into_iter().take(MOST_STEPS).cloned().collect();
    // The closure cannot fail.
    let _ = node.apply_subqueries(|subquery| {
        inputs.push(subquery.clone());
        Ok(TreeNodeRecursion::Continue)
    });
    inputs
}

fn step(node: &LogicalPlan) -> Step {
    let (name, cached) = match node {
        LogicalPlan::TableScan(scan) => {
            let source = scan.source.as_ref();
            let (name, level) = provider_as(source).map(SnapshotTable::name_and_level).unzip();
            // A cache that could not be filled is read through its lineage.
            let unfilled = || provider_as::<CachedTable>(source).map(|table| table.entry().name());
            (name.or_else(unfilled).or_else(|| Some(scan.table_name.to_string())), level)
        }
        LogicalPlan::Join(join) => (Some(join.join_type.to_string()), None),
        LogicalPlan::SubqueryAlias(alias) => (Some(alias.alias.to_string()), None),
        LogicalPlan::Dml(write) => (Some(write.table_name.to_string()), None),
        LogicalPlan::Extension(extension) => (Some(extension.node.name().to_owned()), None),
        _ => (None, None),
    };
    Step { operation: operation(node), name, cached, ..Step::default() }
}

fn operation(node: &LogicalPlan) -> &'static str {
    match node {
        LogicalPlan::TableScan(_) => "Scan",
        LogicalPlan::Projection(_) => "Project",
        LogicalPlan::Filter(_) => "Filter",
        LogicalPlan::Window(_) => "Window",
        LogicalPlan::Aggregate(_) => "Aggregate",
        LogicalPlan::Sort(_) => "Sort",
        LogicalPlan::Join(_) => "Join",
        LogicalPlan::Repartition(_) => "Repartition",
        LogicalPlan::Union(_) => "Union",
        LogicalPlan::EmptyRelation(_) | LogicalPlan::Values(_) => "Values",
        LogicalPlan::Subquery(_) => "Subquery",
        LogicalPlan::SubqueryAlias(_) => "Alias",
        LogicalPlan::Limit(_) => "Limit",
        LogicalPlan::Distinct(_) => "Distinct",
        LogicalPlan::Unnest(_) => "Unnest",
        LogicalPlan::RecursiveQuery(_) => "Recurse",
        LogicalPlan::Dml(_) | LogicalPlan::Copy(_) => "Write",
        LogicalPlan::Analyze(_) => "Analyze",
        _ => "Other",
    }
}
