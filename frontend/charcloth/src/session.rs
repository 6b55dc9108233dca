//! The DataFusion session beneath a context.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::disk_manager::DiskManager;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::dataset::{CacheManager, distrust_parquet_float_bounds};
use crate::memory_pool::UnifiedPool;
use crate::settings::Settings;
use crate::storage::BlockManager;

/// Where our defaults differ from DataFusion's.
fn session_config() -> SessionConfig {
    let mut config = SessionConfig::new().with_information_schema(true);
    // Or the few rows of a filtered or grouped table are dealt out to every core.
    config.options_mut().execution.use_row_number_estimates_to_optimize_partitioning = true;
    config
}

/// A session whose queries share memory with `blocks`.
pub(crate) fn create(
    blocks: &BlockManager,
    settings: &Settings,
    spills: Arc<DiskManager>,
) -> Result<SessionContext> {
    let pool = UnifiedPool::new(blocks.execution_memory(), settings.rdd.storage_fraction);
    let runtime = RuntimeEnvBuilder { disk_manager: Some(spills), ..RuntimeEnvBuilder::new() }
        .with_memory_pool(Arc::new(pool))
        .build_arc()?;
    Ok(SessionContext::new_with_config_rt(session_config(), runtime))
}

/// Changes the session in place, so that its clones use the cache too.
pub(crate) fn install(session: &SessionContext, cache: &Arc<CacheManager>) {
    let mut state = distrust_parquet_float_bounds(cache.install(session.state()));
    crate::files::install(&mut state);
    *session.state_ref().write() = state;
}
