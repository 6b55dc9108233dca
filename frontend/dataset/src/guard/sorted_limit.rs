//! DataFusion hands the order that a sort, window, merge join or aggregate needs down the plan, and
//! so changes which rows a limit keeps.

use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::Plan;

pub(super) fn picks_rows_by_place(node: &Plan) -> bool {
    keeps_top_rows(node) || skips_rows(node)
}

/// Its keys are replaced by any that they imply, such as `a` with its nulls elsewhere or a cast of
/// `a`. Then `ORDER BY a, b LIMIT n` forgets `b`.
fn keeps_top_rows(node: &Plan) -> bool {
    node.is::<SortExec>() && node.fetch().is_some()
}

/// The sort is moved beneath it, and fetches too few rows to make up for those that are skipped.
fn skips_rows(node: &Plan) -> bool {
    node.downcast_ref().is_some_and(|limit: &GlobalLimitExec| limit.skip() > 0)
}
