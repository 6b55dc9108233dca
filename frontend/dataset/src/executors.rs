//! What the cache asks of a cluster. The feature `cluster` has the answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use charcloth_cleaner::Reference;
use charcloth_storage_columnar::Summary;
use charcloth_storage_core::{BlockId, BlockManagerId, BlockStatus};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;

use crate::snapshot::Store;

type Plan = Arc<dyn ExecutionPlan>;

#[async_trait]
pub(crate) trait Executors: Send + Sync {
    fn holder_ids(&self, block: &BlockId) -> Vec<BlockManagerId>;

    fn holders(&self, block: &BlockId) -> BTreeMap<BlockManagerId, BlockStatus>;

    /// All the budgets together.
    fn memory(&self) -> u64;

    /// Removes an RDD's blocks everywhere, and then drops `entry`.
    fn discard(&self, rdd: u32, entry: Reference);

    /// The plan as one process would run it.
    fn undistributed(&self, plan: Plan) -> Result<Plan>;

    /// Whether an executor can run the whole of a plan by itself.
    fn can_run(&self, plan: &Plan) -> bool;

    /// Whether the error is that of an executor which has gone.
    fn is_loss(&self, error: &DataFusionError) -> bool;

    /// How often what fails so is run.
    fn most_attempts(&self) -> usize;

    /// [`Store::write_plan`], on the executors.
    async fn write(
        &self,
        store: &Arc<Store>,
        plan: Plan,
        partitions: Vec<usize>,
        is_repeatable: bool,
        context: Arc<TaskContext>,
    ) -> Result<Vec<Option<Summary>>>;
}
