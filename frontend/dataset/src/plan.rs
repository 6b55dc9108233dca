//! The cache in logical plans: what a plan is filed under, and how a query comes to read it.

mod cached_table;
mod identities;
mod key;
mod lineage;
mod marker;
mod matcher;
mod named_columns;
mod narrow;
mod order;
mod pattern;
mod rule;

pub(crate) use cached_table::CachedTable;
pub(crate) use identities::DropWideIdentities;
pub(crate) use key::{Key, is_cacheable};
pub(crate) use lineage::Lineage;
pub(crate) use marker::Marker;
pub(crate) use matcher::Matcher;
pub(crate) use named_columns::ReadNamedColumns;
pub(crate) use narrow::narrow;
pub(crate) use rule::{UseCaches, analyse};

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, UserDefinedLogicalNode};

/// Visits every node of `plan`, those of subqueries included.
pub(crate) fn for_each_node(
    plan: &LogicalPlan,
    mut visit: impl FnMut(&LogicalPlan) -> Result<()>,
) -> Result<()> {
    plan.apply_with_subqueries(|node| visit(node).map(|()| TreeNodeRecursion::Continue))?;
    Ok(())
}

/// Visits every expression of this one node, nested ones included.
pub(crate) fn for_each_expr(node: &LogicalPlan, mut visit: impl FnMut(&Expr)) -> Result<()> {
    node.apply_expressions(|root| {
        root.apply(|expr| {
            visit(expr);
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(())
}

fn extension<T: UserDefinedLogicalNode + 'static>(node: &LogicalPlan) -> Option<&T> {
    match node {
        LogicalPlan::Extension(extension) => extension.node.as_any().downcast_ref(),
        _ => None,
    }
}
