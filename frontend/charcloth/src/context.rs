//! The entry point: a DataFusion session with a cache.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};

use crate::cleaner::ContextCleaner;
use crate::dataset::CacheManager;
use crate::rdd::{Builders, RddContext};
use crate::settings::live::LiveSettings;
use crate::settings::statement::Statement;
use crate::spills::Spills;
use crate::storage::BlockManager;
use crate::{ContextBuilder, StorageLevel};

/// A DataFusion session with Spark's caches, statements, settings and RDDs.
///
/// It derefs to [`SessionContext`]. Clones share everything, and the caches and their files go
/// with the last clone, or with the last of its RDDs if that lives longer.
#[derive(Clone)]
pub struct Context(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    /// First, so that it has let go of the other parts when they are dropped.
    #[cfg(feature = "ui")]
    pub ui: parking_lot::Mutex<Option<crate::ui::Server>>,
    pub session: SessionContext,
    pub blocks: Arc<BlockManager>,
    pub cache: Arc<CacheManager>,
    pub cleaner: Arc<ContextCleaner>,
    pub rdds: RddContext,
    pub builders: Builders<Context>,
    pub settings: Arc<LiveSettings>,
    /// Where queries spill. None for an attached session, whose folders are its owner's.
    pub spills: Option<Arc<Spills>>,
    #[cfg(feature = "cluster")]
    pub stores: Arc<crate::stores::Stores>,
    #[cfg(feature = "cluster")]
    pub driver: Option<crate::member::Driver>,
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.rdds.wait_for_cancelled_tasks();
    }
}

impl Context {
    pub(crate) fn of(parts: Parts) -> Self {
        Self(Arc::new(parts))
    }

    /// Starts what only a driver serves.
    pub(crate) fn serving(self) -> crate::Result<Self> {
        #[cfg(feature = "ui")]
        self.start_ui()?;
        Ok(self)
    }

    /// Starts from the default settings and plug-ins.
    pub fn builder() -> ContextBuilder {
        ContextBuilder::default()
    }

    /// [`ContextBuilder::attach`] with the default settings.
    pub async fn attach(session: SessionContext) -> crate::Result<Self> {
        Self::builder().attach(session).await
    }

    /// Plans one statement: any of DataFusion's, one of Spark's cache statements, `SET` or `RESET`.
    ///
    /// As in DataFusion, a query or a write runs when the frame is collected, and any other
    /// statement has taken effect on return.
    pub async fn sql(&self, sql: &str) -> Result<DataFrame> {
        let frame = match Statement::parse(sql) {
            Some(statement) => self.0.settings.run(self, statement).await?,
            None => self.0.cache.sql(self, sql).await?,
        };
        self.0.cache.titled(frame, sql)
    }

    /// Changes a setting, as `SET key=value` does.
    pub async fn set(&self, key: &str, value: &str) -> crate::Result<()> {
        let statement = Statement::Set(key, value.to_owned());
        self.0.settings.run(self, statement).await.map(drop)
    }

    /// Caches a table or view, at the default level unless one is given. It is filled on first use.
    pub async fn cache_table(
        &self,
        name: impl Into<TableReference>,
        level: Option<StorageLevel>,
    ) -> Result<()> {
        self.0.cache.cache_table(self, name, level).await
    }

    /// Removes a table's cache, if it has one.
    pub async fn uncache_table(&self, name: impl Into<TableReference>) -> Result<()> {
        self.0.cache.uncache_table(self, name).await
    }

    /// Whether a table has a cache, filled or not.
    pub async fn is_cached(&self, name: impl Into<TableReference>) -> Result<bool> {
        self.0.cache.is_cached(self, name).await
    }

    /// Removes the cache of every table and frame. RDDs and broadcasts keep their blocks.
    pub fn clear_cache(&self) {
        self.0.cache.clear_cache();
    }

    /// Where the blocks are kept.
    pub fn block_manager(&self) -> &Arc<BlockManager> {
        &self.0.blocks
    }

    /// The registry of cached tables and frames.
    pub fn cache_manager(&self) -> &Arc<CacheManager> {
        &self.0.cache
    }

    /// What cleans up after the things that nothing refers to any more.
    pub fn cleaner(&self) -> &Arc<ContextCleaner> {
        &self.0.cleaner
    }

    /// The cluster that this context is the driver of, unless it runs in one process.
    #[cfg(feature = "cluster")]
    pub fn cluster(&self) -> Option<&Arc<crate::cluster::Cluster>> {
        self.0.driver.as_ref().map(|driver| &driver.cluster)
    }

    /// Removes every block, checkpoint and spill file now, for a process that will exit without
    /// dropping the context. Queries and jobs that need them fail from then on, and executors exit.
    pub fn stop(&self) {
        #[cfg(feature = "ui")]
        self.stop_ui();
        #[cfg(feature = "cluster")]
        self.0.driver.iter().for_each(crate::member::Driver::stop);
        self.0.rdds.stop();
        self.0.spills.iter().for_each(|spills| spills.remove());
    }
}

impl Deref for Context {
    type Target = SessionContext;

    fn deref(&self) -> &SessionContext {
        &self.0.session
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.session_id()).finish()
    }
}
