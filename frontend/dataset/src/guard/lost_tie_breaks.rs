//! A sort above `ORDER BY a, b LIMIT n` that asks for `a` with its nulls at the other end is met
//! already if `a` has none. DataFusion then keeps the upper sort's keys in place of the lower's, and
//! the limit picks rows without regard to `b`.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::Plan;

/// Has the upper sort put nulls that cannot occur where the lower one puts them.
#[derive(Debug)]
pub(super) struct KeepTieBreaks;

impl PhysicalOptimizerRule for KeepTieBreaks {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        Ok(plan.transform_up(agree_on_nulls)?.data)
    }

    fn name(&self) -> &str {
        "keep_tie_breaks"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn agree_on_nulls(plan: Plan) -> Result<Transformed<Plan>> {
    let upper = plan.downcast_ref::<SortExec>();
    let Some((upper, lower)) = upper.and_then(|upper| Some((upper, top_rows(upper.input())?)))
    else {
        return Ok(Transformed::no(plan));
    };
    let mut keys = upper.expr().to_vec();
    for (key, beneath) in keys.iter_mut().zip(lower.expr().iter()) {
        if !key.expr.nullable(&plan.schema())? {
            key.options.nulls_first = beneath.options.nulls_first;
        }
    }
    let Some(keys) = LexOrdering::new(keys).filter(|keys| keys != upper.expr()) else {
        return Ok(Transformed::no(plan));
    };
    let sort = SortExec::new(keys, Arc::clone(upper.input()))
        .with_preserve_partitioning(upper.preserve_partitioning());
    Ok(Transformed::yes(Arc::new(sort.with_fetch(upper.fetch()))))
}

/// The nearest sort with a limit, beneath nodes of one input.
fn top_rows(plan: &Plan) -> Option<&SortExec> {
    match (plan.downcast_ref::<SortExec>(), &plan.children()[..]) {
        (Some(sort), _) if sort.fetch().is_some() => Some(sort),
        (_, [input]) => top_rows(input),
        _ => None,
    }
}
