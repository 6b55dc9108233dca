//! Hides parts of a plan from one of DataFusion's physical rules.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;

use super::Plan;
use crate::tap::{Role, TapExec};

/// Runs `rule` with a fence above some nodes, which no filter, sort, limit or exact figure gets past.
#[derive(Debug)]
pub(super) struct Fenced {
    pub rule: Arc<dyn PhysicalOptimizerRule + Send + Sync>,
    pub needs_fence: fn(&Plan) -> bool,
    /// Turns off what the rule gets wrong everywhere.
    pub restrict: Option<fn(&mut ConfigOptions)>,
}

impl PhysicalOptimizerRule for Fenced {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let restricted = self.restrict.map(|restrict| {
            let mut config = config.clone();
            restrict(&mut config);
            config
        });
        let fence = |node| match (self.needs_fence)(&node) {
            true => Transformed::yes(Role::Fence.over(node)),
            false => Transformed::no(node),
        };
        let fenced = plan.transform_up(|node| Ok(fence(node)))?;
        let optimized = self.rule.optimize(fenced.data, restricted.as_ref().unwrap_or(config))?;
        if !fenced.transformed {
            return Ok(optimized);
        }
        let unfence = |node: Plan| match node.downcast_ref() {
            Some(TapExec { input, role: Role::Fence, .. }) => Transformed::yes(Arc::clone(input)),
            _ => Transformed::no(node),
        };
        Ok(optimized.transform_up(|node| Ok(unfence(node)))?.data)
    }

    fn name(&self) -> &str {
        self.rule.name()
    }

    fn schema_check(&self) -> bool {
        self.rule.schema_check()
    }
}
