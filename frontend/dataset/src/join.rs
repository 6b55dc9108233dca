//! Plans the hash joins between cached tables, whose sizes and key ranges are known.
//!
//! DataFusion joins in the order written, and judges sizes too coarsely to choose build sides well.
//! Here inner joins are put in the order of their smallest results, every join builds on its smaller
//! side, and the keys of that side are sent to the scans of the other as a sieve. Integer keys with gaps
//! are joined by their ranks.

mod build_sides;
mod keys;
mod order;
mod ranked;
mod sideways;
mod size;
mod streams;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::{ColumnIndex, build_join_schema};
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;

pub(crate) use self::build_sides::PrepareBuildSides;
pub(crate) use self::keys::JoinKeys;
use self::order::InnerJoins;
use self::size::Size;
pub(crate) use self::streams::{KeyColumn, collect_keys, sift_rows};
use crate::scan::{column, reads_local_cache};

type Plan = Arc<dyn ExecutionPlan>;

/// One thread builds a table that all share, which spares shuffling both sides. That pays up to this
/// many rows divided by the number of threads that wait for it.
const SHARED_BUILD_ROWS: f64 = 8e6;
/// Beyond that, it pays if they wait for less time than the shuffle would take. Putting a row in the
/// table costs as much as shuffling this many.
const BUILD_COST: f64 = 2.0;

#[derive(Debug)]
pub(crate) struct PlanCachedJoins;

impl PhysicalOptimizerRule for PlanCachedJoins {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let plan = if config.optimizer.join_reordering { arrange(plan, config)? } else { plan };
        if !config.optimizer.enable_join_dynamic_filter_pushdown {
            return Ok(plan);
        }
        Ok(plan.transform_up(sideways::pass_keys)?.data)
    }

    fn name(&self) -> &str {
        "plan_cached_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn arrange(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    if let Some(joins) = InnerJoins::of(&plan) {
        return joins.reorder(config);
    }
    let plan = plan.map_children(|child| arrange(child, config).map(Transformed::yes))?.data;
    match plan.downcast_ref::<HashJoinExec>().filter(|join| !join.null_aware) {
        Some(join) => match (Size::of(join.left()), Size::of(join.right())) {
            (Some(left), Some(right))
                if right.bytes(join.right()) < left.bytes(join.left())
                    && join.join_type().supports_swap() =>
            {
                join.swap_inputs(mode_for((join.right(), &right), &left, config))
            }
            (Some(left), Some(right)) => join
                .builder()
                .with_partition_mode(mode_for((join.left(), &left), &right, config))
                .recompute_properties()
                .build_exec(),
            _ => Ok(plan),
        },
        None => Ok(plan),
    }
}

fn mode_for((plan, build): (&Plan, &Size), probe: &Size, config: &ConfigOptions) -> PartitionMode {
    let (optimizer, threads) = (&config.optimizer, config.execution.target_partitions);
    let most = (SHARED_BUILD_ROWS / threads as f64)
        .max(optimizer.hash_join_single_partition_threshold_rows as f64);
    let waited = build.rows * threads.saturating_sub(1) as f64 * BUILD_COST;
    let pays = build.rows < most || waited <= build.rows + probe.rows && can_be_whole(plan);
    // A threshold of nothing is how users ask for partitioned joins.
    let is_shared = pays && optimizer.hash_join_single_partition_threshold_rows > 0;
    match is_shared || threads == 1 || !optimizer.repartition_joins {
        true => PartitionMode::CollectLeft,
        false => PartitionMode::Partitioned,
    }
}

/// Whether a build side of any size can be one batch: it is not broadcast, and has no offsets to overflow.
fn can_be_whole(build: &Plan) -> bool {
    use DataType::{BinaryView, Boolean, Utf8View};
    let is_flat =
        |of: &DataType| of.is_primitive() || matches!(of, Boolean | Utf8View | BinaryView);
    reads_local_cache(build)
        && build.schema().fields().iter().all(|field| is_flat(field.data_type()))
}

/// About how many rows a plan over cached tables gives.
pub(crate) fn estimated_rows(plan: &Plan) -> Option<f64> {
    Size::of(plan).map(|size| size.rows)
}

/// The input column that each output column passes on unchanged, where it does.
fn passed_columns(projection: &ProjectionExec) -> impl Iterator<Item = Option<usize>> {
    projection.expr().iter().map(|output| column(&output.expr))
}

/// The side and place that each of a join's columns comes from.
pub(crate) fn column_origins(join: &HashJoinExec) -> Vec<ColumnIndex> {
    let (left, right) = (join.left().schema(), join.right().schema());
    let (_, all) = build_join_schema(&left, &right, join.join_type());
    match &join.projection {
        Some(projection) => projection.iter().map(|&place| all[place].clone()).collect(),
        None => all,
    }
}
