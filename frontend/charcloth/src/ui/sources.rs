//! The parts of a context that the pages read.

use std::sync::Arc;

use datafusion::prelude::SessionContext;

use super::budget::History;
use crate::Context;
use crate::dataset::CacheManager;
use crate::rdd::RddContext;
use crate::settings::live::LiveSettings;
use crate::storage::{BlockManager, BlockManagerId, Master};

/// It holds the parts and not the context, so that the context's drop can stop the server.
pub(super) struct Sources {
    pub session: SessionContext,
    pub tables: Arc<CacheManager>,
    pub rdds: RddContext,
    pub settings: Arc<LiveSettings>,
    #[cfg(feature = "cluster")]
    pub cluster: Option<Arc<crate::cluster::Cluster>>,
    pub history: History,
}

impl Sources {
    pub fn of(ctx: &Context) -> Self {
        Self {
            session: ctx.0.session.clone(),
            tables: ctx.0.cache.clone(),
            rdds: ctx.0.rdds.clone(),
            settings: ctx.0.settings.clone(),
            #[cfg(feature = "cluster")]
            cluster: ctx.cluster().cloned(),
            history: History::default(),
        }
    }

    pub fn blocks(&self) -> &BlockManager {
        self.rdds.block_manager()
    }

    /// It is in this process, so asking it waits for no executor.
    pub fn master(&self) -> &dyn Master {
        &**self.blocks().master()
    }

    /// `driver`, or the first digits of another node's id.
    pub fn name_of(&self, node: &BlockManagerId) -> String {
        if node == self.blocks().id() {
            return "driver".into();
        }
        node.to_string().chars().skip_while(|c| *c != '(').skip(1).take(8).collect()
    }
}
