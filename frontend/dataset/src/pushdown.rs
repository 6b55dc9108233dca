//! Keeps DataFusion's physical filter pushdown from changing an answer, cached or not.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};

use crate::tap::TapExec;

type Plan = Arc<dyn ExecutionPlan>;

/// Wraps one of DataFusion's `FilterPushdown` rules.
#[derive(Debug)]
pub(crate) struct SafePushdown(pub Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for SafePushdown {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        // An aggregate's filter speaks only for plain columns that have had a value, so under
        // `min(a), max(b + 1)` it drops rows that `max` needs.
        let mut config = config.clone();
        config.optimizer.enable_aggregate_dynamic_filter_pushdown = false;

        let fenced = plan.transform_up(|node| {
            Ok(if repeats_a_name(&node) {
                Transformed::yes(TapExec::fence(node))
            } else {
                Transformed::no(node)
            })
        })?;
        let pushed = self.0.optimize(fenced.data, &config)?;
        if !fenced.transformed {
            return Ok(pushed);
        }
        let unfenced = pushed.transform_up(|node| {
            Ok(TapExec::behind_fence(&node).map_or(Transformed::no(node), Transformed::yes))
        });
        Ok(unfenced?.data)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }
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
