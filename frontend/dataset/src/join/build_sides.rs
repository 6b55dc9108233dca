//! What is done to the build sides of joins once the plan is settled, and nothing is in a rule's way.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::repartition::RepartitionExec;

use super::ranked::RankedJoinExec;
use super::{KeyColumn, Plan};
use crate::scan::reads_local_cache;
use crate::tap::{Role, TapExec};

#[derive(Debug)]
pub(crate) struct PrepareBuildSides;

impl PhysicalOptimizerRule for PrepareBuildSides {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let prepare = |node: Plan| compact(node)?.transform_data(|node| rank(node, config));
        Ok(plan.transform_up(prepare)?.data)
    }

    fn name(&self) -> &str {
        "prepare_build_sides"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The node that collects a build side's keys also keeps its strings in few buffers. A join that sends
/// no keys gets one for that alone.
fn compact(plan: Plan) -> Result<Transformed<Plan>> {
    let is_view = |data_type: &_| matches!(data_type, DataType::Utf8View | DataType::BinaryView);
    let join = plan.downcast_ref::<HashJoinExec>().filter(|join| {
        join.left().schema().fields().iter().any(|field| is_view(field.data_type()))
            && collected_keys(join.left()).is_none()
            && reads_local_cache(join.left())
    });
    let Some(join) = join else { return Ok(Transformed::no(plan)) };
    let build = Role::CollectKeys(Vec::new()).over(Arc::clone(join.left()));
    let sides = vec![build, Arc::clone(join.right())];
    replace_children_if_necessary(plan, sides).map(Transformed::yes)
}

fn rank(plan: Plan, config: &ConfigOptions) -> Result<Transformed<Plan>> {
    let small = config.execution.perfect_hash_join_small_build_threshold;
    let is_apt = plan.downcast_ref::<HashJoinExec>().is_some_and(|join| {
        // A ranked join makes no dynamic filter, which is a loss unless the scans get its keys.
        RankedJoinExec::suits(join, small)
            && (plan.dynamic_expressions_produced().is_empty()
                || collected_keys(join.left()).is_some_and(|keys| !keys.is_empty()))
    });
    Ok(if is_apt { Transformed::yes(RankedJoinExec::over(plan)?) } else { Transformed::no(plan) })
}

fn collected_keys(build: &Plan) -> Option<&[KeyColumn]> {
    if build.is::<CoalescePartitionsExec>() || build.is::<RepartitionExec>() {
        return collected_keys(build.children().first()?);
    }
    match build.downcast_ref()? {
        TapExec { role: Role::CollectKeys(keys), .. } => Some(keys),
        _ => None,
    }
}
