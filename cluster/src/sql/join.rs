//! What must change in a join whose partitions are in different processes.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::error::Result;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};

use super::Plan;

/// Whether every partition is joined with the whole of the first input.
pub(super) fn shares_left(node: &dyn ExecutionPlan) -> bool {
    node.is::<CrossJoinExec>()
        || node.is::<NestedLoopJoinExec>()
        || node.downcast_ref().is_some_and(is_collected)
}

/// Whether each partition can be joined without hearing from the others.
pub(super) fn is_independent(node: &dyn ExecutionPlan) -> bool {
    let join_type = match node.downcast_ref::<HashJoinExec>() {
        Some(join) if join.null_aware => None,
        Some(join) if !is_collected(join) => return true,
        Some(join) => Some(*join.join_type()),
        None => match node.downcast_ref::<NestedLoopJoinExec>() {
            Some(join) => Some(*join.join_type()),
            None => return node.is::<CrossJoinExec>(),
        },
    };
    use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
    // The others give a left row for what all the partitions together made of it.
    matches!(join_type, Some(Inner | Right | RightSemi | RightAnti | RightMark))
        || node.output_partitioning().partition_count() == 1
}

fn is_collected(join: &HashJoinExec) -> bool {
    *join.partition_mode() == PartitionMode::CollectLeft
}

/// The join without its dynamic filter, which waits for every partition, and with both sides
/// shuffled if a broadcast would not do.
pub(super) fn for_cluster(join: &HashJoinExec) -> Result<Plan> {
    let builder = join.builder().reset_state();
    if is_independent(join) || join.null_aware {
        return builder.build_exec();
    }
    let count = join.right().output_partitioning().partition_count();
    let left = match join.left().downcast_ref::<CoalescePartitionsExec>() {
        Some(whole) if whole.fetch().is_none() => whole.input(),
        _ => join.left(),
    };
    let (left_keys, right_keys) = join.on().iter().cloned().unzip();
    let hashed = |side: &Plan, keys| {
        Ok(Arc::new(RepartitionExec::try_new(side.clone(), Partitioning::Hash(keys, count))?)
            as Plan)
    };
    let sides: Result<_> =
        [hashed(left, left_keys), hashed(join.right(), right_keys)].into_iter().collect();
    (builder.with_partition_mode(PartitionMode::Partitioned).with_new_children(sides?)?)
        .recompute_properties()
        .build_exec()
}
