//! Creating, loading and removing broadcasts on one node.

use std::any::type_name;
use std::fmt;
use std::sync::{Arc, Weak};

use charcloth_storage_core::{BlockGroup, BlockManager, BlockManagerId, Master};

use crate::creation::Creation;
use crate::value::{self, Opened};
use crate::{
    Broadcast, BroadcastDescriptor, BroadcastError, BroadcastFactory, BroadcastSettings,
    BroadcastValue, Result,
};

/// One node's way to broadcasts. It keeps no record of them: all they hold is blocks.
pub struct BroadcastManager {
    pub(crate) blocks: Arc<BlockManager>,
    settings: BroadcastSettings,
    pub(crate) factory: Arc<dyn BroadcastFactory>,
}

impl BroadcastManager {
    /// A manager that keeps its broadcasts in `blocks`.
    pub fn new(
        blocks: Arc<BlockManager>,
        settings: BroadcastSettings,
        factory: Arc<dyn BroadcastFactory>,
    ) -> Arc<Self> {
        Arc::new(Self { blocks, settings, factory })
    }

    /// Publishes a value, and keeps it whole for this node's tasks. The work is done on the
    /// caller's thread. A creation that fails or is cancelled leaves nothing.
    pub async fn broadcast<T: BroadcastValue>(
        self: &Arc<Self>,
        value: Arc<T>,
    ) -> Result<Broadcast<T>> {
        let creation = Creation::begin(self);
        let descriptor = self.publish(creation.id, &value).await?;
        let local = Arc::downgrade(&value);
        if let Opened::Vacant(vacancy) = value::open(&self.blocks, creation.id).await? {
            vacancy.fill(value)?;
        }
        Ok(creation.finish(descriptor, local))
    }

    /// Like [`broadcast`](Self::broadcast), but keeps only the pieces. If this node does read the
    /// value, it rebuilds and keeps it as any other node would.
    pub async fn broadcast_serialized_only<T: BroadcastValue>(
        self: &Arc<Self>,
        value: Arc<T>,
    ) -> Result<Broadcast<T>> {
        let creation = Creation::begin(self);
        let descriptor = self.publish(creation.id, &value).await?;
        Ok(creation.finish(descriptor, Weak::new()))
    }

    /// A handle on this node to a broadcast from any node. Nothing is fetched until it is read.
    pub fn attach<T>(self: &Arc<Self>, descriptor: BroadcastDescriptor) -> Broadcast<T> {
        Broadcast::new(self.clone(), descriptor, Weak::new())
    }

    /// This node's copy of the value, fetched if it has none.
    pub(crate) async fn load<T: BroadcastValue>(
        &self,
        descriptor: &BroadcastDescriptor,
    ) -> Result<Arc<T>> {
        let (id, wanted) = (descriptor.id, type_name::<T>());
        if descriptor.type_name != wanted {
            let holds = descriptor.type_name.clone();
            return Err(BroadcastError::WrongType { id, holds, wanted });
        }
        let vacancy = match value::open(&self.blocks, id).await? {
            Opened::Stored(value) => return Ok(value),
            Opened::Vacant(vacancy) => vacancy,
        };
        let bytes = self.factory.fetch(&self.blocks, descriptor).await?;
        let value = value::decode::<T>(bytes).map_err(|cause| BroadcastError::Decode(id, cause))?;
        if let Err(error) = vacancy.fill(value.clone()) {
            tracing::warn!("{error}; broadcast {id} is read without being kept");
        }
        Ok(value)
    }

    pub(crate) async fn unpersist(&self, descriptor: &BroadcastDescriptor) -> Result<()> {
        remove_blocks(&**self.blocks.master(), descriptor.id, Some(&descriptor.driver)).await
    }

    pub(crate) fn removal(&self, id: u64) -> impl Future<Output = Result<()>> + Send + use<> {
        let (master, factory) = (self.blocks.master().clone(), self.factory.clone());
        async move {
            factory.withdraw(id);
            remove_blocks(&*master, id, None).await
        }
    }

    async fn publish<T: BroadcastValue>(
        &self,
        id: u64,
        value: &Arc<T>,
    ) -> Result<BroadcastDescriptor> {
        let bytes = value::encode(value).map_err(|cause| BroadcastError::Encode(id, cause))?;
        let manifest = self.factory.publish(&self.blocks, id, bytes, &self.settings).await?;
        let (driver, type_name) = (self.blocks.id().clone(), type_name::<T>().to_owned());
        Ok(BroadcastDescriptor { id, driver, type_name, manifest })
    }
}

async fn remove_blocks(
    master: &dyn Master,
    id: u64,
    spared: Option<&BlockManagerId>,
) -> Result<()> {
    // A fetch holds the value's block, so the first pass waits for those under way. The second
    // removes the pieces that they stored meanwhile.
    for _ in 0..2 {
        master.remove_group(BlockGroup::Broadcast(id), spared).await?;
    }
    Ok(())
}

impl fmt::Debug for BroadcastManager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BroadcastManager")
            .field("node", self.blocks.id())
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
