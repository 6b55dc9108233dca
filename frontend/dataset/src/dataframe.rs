//! Spark's `Dataset` cache calls, on DataFusion's `DataFrame`.

use std::sync::Arc;

use charcloth_storage_core::StorageLevel;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::session_state::CacheFactory;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::DataFrame;

use crate::claim::{Claim, Holder};
use crate::entry::Entry;
use crate::error::CacheError;
use crate::manager::CacheManager;
use crate::plan::{Marker, is_cacheable};
use crate::session::Installed;

/// Caching at a chosen level, and undoing it. `DataFrame::cache` caches at the default level.
///
/// An entry belongs to a plan, not to a handle: any equivalent DataFrame reaches the same one.
pub trait DataFrameCacheExt {
    /// Caches these rows at `level`, or moves their entry to it. Nothing runs until the first query.
    ///
    /// The entry lasts as long as the returned DataFrame, or any built on it, unless the cleaner's
    /// reference tracking is off. Nothing is cached at [`StorageLevel::NONE`], for a command, or
    /// for a plan with unbound parameters.
    fn persist(self, level: StorageLevel) -> Result<DataFrame>;

    /// Caches these rows if they are not cached, and keeps the entry until
    /// [`unpersist`](Self::unpersist), even when no DataFrame holds it.
    fn keep_cached(self) -> Result<DataFrame>;

    /// Removes the entry for these rows, if there is one. Entries built on it stay.
    fn unpersist(&self);

    /// The level of the entry for these rows, filled or not, or [`StorageLevel::NONE`].
    fn storage_level(&self) -> StorageLevel;
}

impl DataFrameCacheExt for DataFrame {
    fn persist(self, level: StorageLevel) -> Result<DataFrame> {
        let (state, plan) = self.into_parts();
        let plan = cache(plan, Some(level), Holder::Plans, &state)?;
        Ok(DataFrame::new(state, plan))
    }

    fn keep_cached(self) -> Result<DataFrame> {
        let (state, plan) = self.into_parts();
        let plan = cache(plan, None, Holder::Cache, &state)?;
        Ok(DataFrame::new(state, plan))
    }

    fn unpersist(&self) {
        if let Some((manager, entry)) = entry_of(self) {
            manager.registry.remove(&entry);
        }
    }

    fn storage_level(&self) -> StorageLevel {
        entry_of(self).map_or(StorageLevel::NONE, |(_, entry)| entry.level())
    }
}

/// Serves DataFusion's own `DataFrame::cache`.
#[derive(Debug)]
pub(crate) struct LazyCacheFactory;

impl CacheFactory for LazyCacheFactory {
    fn create(&self, plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
        cache(plan, None, Holder::Plans, state)
    }
}

/// `plan` under a marker that owns its entry, or unchanged if it cannot be cached.
fn cache(
    plan: LogicalPlan,
    level: Option<StorageLevel>,
    holder: Holder,
    state: &SessionState,
) -> Result<LogicalPlan> {
    let installed = state.config().get_extension::<Installed>();
    let Some(manager) = installed.ok_or(CacheError::NotInstalled)?.0.upgrade() else {
        return Ok(plan);
    };
    if !is_cacheable(&plan)? {
        tracing::warn!("nothing was cached: the plan is a command, or has unbound parameters");
        return Ok(plan);
    }
    let Some(entry) = manager.find_or_add(plan.clone(), level, state)? else {
        return Ok(plan);
    };
    let holder = if manager.cleaner.settings().reference_tracking { holder } else { Holder::Cache };
    manager.registry.claim(&entry, Claim::new(holder, &plan, state)?);
    if let Some(level) = level {
        entry.set_level(level);
    }
    let (plan, _) = Marker::disown(plan)?;
    Ok(Marker::wrap(plan, entry))
}

fn entry_of(frame: &DataFrame) -> Option<(Arc<CacheManager>, Arc<Entry>)> {
    let (state, plan) = frame.clone().into_parts();
    let manager = state.config().get_extension::<Installed>()?.0.upgrade()?;
    // A plan that cannot be analysed was never cached.
    let entry = manager.find(plan, &state).ok()??;
    Some((manager, entry))
}
