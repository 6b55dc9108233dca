//! The order in which a block's holders are tried.

use crate::manager::node::Node;
use crate::{BlockId, BlockManagerId, Result};

/// Gives each holder once. Being asked for another means that the last one failed.
pub(super) struct Holders {
    /// The next is at the end.
    untried: Vec<BlockManagerId>,
    tried: Vec<BlockManagerId>,
    asks_master: bool,
    /// How many had been tried when the master was last asked.
    refreshed_at: usize,
}

impl Holders {
    pub(super) fn starting_with(first: Option<&BlockManagerId>) -> Self {
        let untried = Vec::from_iter(first.cloned());
        Self { untried, tried: Vec::new(), asks_master: true, refreshed_at: 0 }
    }

    pub(super) fn only(holder: &BlockManagerId) -> Self {
        Self { asks_master: false, ..Self::starting_with(Some(holder)) }
    }

    /// Makes the last holder the next one too.
    pub(super) fn repeat(&mut self) {
        self.untried.extend(self.tried.pop());
    }

    pub(super) async fn next(
        &mut self,
        node: &Node,
        id: &BlockId,
    ) -> Result<Option<BlockManagerId>> {
        let failures = self.tried.len() - self.refreshed_at;
        let too_many = failures >= node.peers.settings.failures_before_location_refresh.max(1);
        // The master is also asked before giving up, because the block may just have moved.
        if self.asks_master && (self.untried.is_empty() || too_many) {
            self.untried = node.stores.master.nearest_locations(id, &node.stores.node).await?;
            self.untried.retain(|holder| !self.tried.contains(holder));
            self.untried.reverse();
            self.refreshed_at = self.tried.len();
        }
        let holder = self.untried.pop();
        self.tried.extend(holder.clone());
        Ok(holder)
    }
}
