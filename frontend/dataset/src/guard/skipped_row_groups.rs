//! A Parquet scan with a limit and a filter prefers the row groups that match in full, unless it is
//! told to keep its order. A limit that has replaced a sort does not tell it.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;

use super::Plan;

/// Runs after limits are pushed down.
#[derive(Debug)]
pub(super) struct KeepOrderUnderLimits;

impl PhysicalOptimizerRule for KeepOrderUnderLimits {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let is_at_risk = |files: &&FileScanConfig| {
            files.limit.is_some() && !files.output_ordering.is_empty() && !files.preserve_order
        };
        let kept = plan.transform_up(|node| {
            let source = node.downcast_ref::<DataSourceExec>().map(DataSourceExec::data_source);
            let Some(files) = source.and_then(|source| source.downcast_ref()).filter(is_at_risk)
            else {
                return Ok(Transformed::no(node));
            };
            let mut files = files.clone();
            files.preserve_order = true;
            Ok(Transformed::yes(DataSourceExec::from_data_source(files) as Plan))
        });
        Ok(kept?.data)
    }

    fn name(&self) -> &str {
        "keep_order_under_limits"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
