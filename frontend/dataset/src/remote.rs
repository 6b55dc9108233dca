//! The cache on a cluster: its blocks are on the executors, and so are its scans and fills.

mod codec;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use charcloth_cleaner::Reference;
use charcloth_cluster::sql::{Distribute, Operators, PhysicalExtensionCodec, Remedy, Role};
use charcloth_cluster::{Cluster, ClusterError};
use charcloth_storage_columnar::Summary;
use charcloth_storage_core::{BlockGroup, BlockId, BlockManagerId, BlockStatus, StorageError};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::FileSource;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;

pub(crate) use self::codec::{CacheCodec, KeyName, key_names};
use self::write::WriteBlocksExec;
use crate::error::CacheError;
use crate::executors::Executors;
use crate::manager::CacheManager;
use crate::scan::CacheScanExec;
use crate::snapshot::{Attached, Store};
use crate::tap::{self, TapExec};

type Plan = Arc<dyn ExecutionPlan>;

impl CacheManager {
    /// The cache's own operators, for an executor to run.
    pub fn operators(&self) -> Arc<dyn Operators> {
        Arc::new(CacheOperators(Arc::new(Attached::new(
            Arc::clone(&self.blocks),
            self.encodings.clone(),
        ))))
    }

    /// Keeps this cache's rows on a cluster's executors, and runs the queries of `state` there.
    ///
    /// Call it once, before anything is cached and after adding any physical optimizer rule. Every
    /// executor must have the functions that `state` has now, and the stores that `has_store`
    /// accepts.
    pub fn distribute(
        &self,
        state: SessionState,
        cluster: &Arc<Cluster>,
        has_store: impl Fn(&ObjectStoreUrl) -> bool + Send + Sync + 'static,
    ) -> SessionState {
        let rule = Distribute::new(cluster, self.operators(), state.task_ctx(), has_store);
        self.executors.get_or_init(|| {
            Arc::new(OnCluster { cluster: Arc::clone(cluster), rule: rule.clone() })
        });
        let session_id = state.session_id().to_owned();
        SessionStateBuilder::new_from_existing(state)
            .with_session_id(session_id)
            .with_physical_optimizer_rule(Arc::new(CollectKeysInJoins))
            .with_physical_optimizer_rule(Arc::new(rule))
            .build()
    }
}

struct OnCluster {
    cluster: Arc<Cluster>,
    rule: Distribute,
}

#[async_trait]
impl Executors for OnCluster {
    fn holder_ids(&self, block: &BlockId) -> Vec<BlockManagerId> {
        self.cluster.holder_ids(block)
    }

    fn holders(&self, block: &BlockId) -> BTreeMap<BlockManagerId, BlockStatus> {
        self.cluster.holders(block)
    }

    fn memory(&self) -> u64 {
        self.cluster.memory()
    }

    fn discard(&self, rdd: u32, entry: Reference) {
        self.cluster.discard(BlockGroup::Rdd(rdd), entry);
    }

    fn undistributed(&self, plan: Plan) -> Result<Plan> {
        Distribute::undo(plan)
    }

    fn can_run(&self, plan: &Plan) -> bool {
        self.rule.can_run(plan)
    }

    fn is_loss(&self, error: &DataFusionError) -> bool {
        ClusterError::of(error).is_some_and(ClusterError::is_loss)
    }

    fn most_attempts(&self) -> usize {
        self.cluster.settings().max_stage_attempts
    }

    async fn write(
        &self,
        store: &Arc<Store>,
        plan: Plan,
        partitions: Vec<usize>,
        is_repeatable: bool,
        context: Arc<TaskContext>,
    ) -> Result<Vec<Option<Summary>>> {
        let write = WriteBlocksExec::new(Arc::clone(store), plan, partitions, is_repeatable);
        write::summaries(self.rule.distribute(Arc::new(write))?, context).await
    }
}

#[derive(Debug)]
struct CacheOperators(Arc<Attached>);

impl Operators for CacheOperators {
    fn codec(&self) -> Arc<dyn PhysicalExtensionCodec> {
        Arc::new(CacheCodec::new(Arc::clone(&self.0)))
    }

    fn role(&self, node: &dyn ExecutionPlan) -> Option<Role> {
        if let Some(write) = node.downcast_ref::<WriteBlocksExec>() {
            return Some(Role::Sink { is_repeatable: write.is_repeatable });
        }
        match node.downcast_ref::<TapExec>().map(|tap| &tap.role) {
            Some(tap::Role::Reset(_) | tap::Role::Replan(_) | tap::Role::Fence) => None,
            Some(tap::Role::Record(_)) => None,
            Some(_) => Some(Role::Step),
            None => node.is::<CacheScanExec>().then_some(Role::Source),
        }
    }

    fn holders(&self, source: &dyn ExecutionPlan, partition: usize) -> Vec<BlockManagerId> {
        source
            .downcast_ref::<CacheScanExec>()
            .map(|scan| scan.holders(partition))
            .unwrap_or_default()
    }

    fn encodes(&self, reader: &dyn FileSource) -> bool {
        reader.is::<charcloth_files::CsvSource>()
    }

    fn remedy(&self, error: &DataFusionError) -> Option<Remedy> {
        match CacheError::of(error)? {
            CacheError::BlockLost { .. } => Some(Remedy::Replan),
            CacheError::Storage(StorageError::Leaving | StorageError::Stopped) => {
                Some(Remedy::Retry)
            }
            _ => None,
        }
    }
}

/// Has a join's keys collected from its whole build side, in each task that has the scans to sift.
#[derive(Debug)]
struct CollectKeysInJoins;

impl PhysicalOptimizerRule for CollectKeysInJoins {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let hoist = |node: Plan| {
            let whole =
                node.downcast_ref::<CoalescePartitionsExec>().filter(|_| node.fetch().is_none());
            match whole.and_then(|whole| whole.input().downcast_ref()) {
                Some(TapExec { input, role: role @ tap::Role::CollectKeys(_), .. }) => {
                    let whole = Arc::new(CoalescePartitionsExec::new(Arc::clone(input)));
                    Ok(Transformed::yes(role.clone().over(whole)))
                }
                _ => Ok(Transformed::no(node)),
            }
        };
        plan.transform_up(hoist).data()
    }

    fn name(&self) -> &str {
        "collect_keys_in_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
