//! A block manager's settings and plug-ins.

use std::env;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use super::block::Stores;
use super::node::Node;
use super::reclaim::Reclaiming;
use super::remote::Peers;
use crate::memory::MemoryStore;
use crate::{
    BlockManager, BlockManagerId, BlockManagerMaster, BlockServer, BlockStore, BlockTransfer,
    DiskBlockManager, DiskStore, EvictionPolicy, InProcessTransfer, LimitedStore, Lru, Master,
    NodeInfo, RandomReplication, ReplicationPolicy, ReplicationSettings, Result, StorageError,
    TieredStore, resolve_local_dirs,
};

/// Sets up a [`BlockManager`].
#[must_use]
pub struct BlockManagerBuilder {
    memory: u64,
    off_heap_memory: u64,
    unroll_threshold: u64,
    local_dirs: Option<Vec<PathBuf>>,
    sub_directories: Option<usize>,
    eviction_policy: Box<dyn EvictionPolicy>,
    block_store: Option<Arc<dyn BlockStore>>,
    disk_limit: Option<u64>,
    overflow_store: Option<Arc<dyn BlockStore>>,
    master: Arc<dyn Master>,
    transfer: Arc<dyn BlockTransfer>,
    max_uploads: usize,
    info: NodeInfo,
    replication: ReplicationSettings,
    replication_policy: Arc<dyn ReplicationPolicy>,
}

impl Default for BlockManagerBuilder {
    fn default() -> Self {
        Self {
            memory: 1 << 30,
            off_heap_memory: 0,
            unroll_threshold: 1 << 20,
            local_dirs: None,
            sub_directories: None,
            eviction_policy: Box::new(Lru::default()),
            block_store: None,
            disk_limit: None,
            overflow_store: None,
            master: Arc::new(BlockManagerMaster::default()),
            transfer: Arc::new(InProcessTransfer::default()),
            max_uploads: 4,
            info: NodeInfo::default(),
            replication: ReplicationSettings::default(),
            replication_policy: Arc::new(RandomReplication),
        }
    }
}

impl BlockManagerBuilder {
    /// The budget for blocks in memory. The default is 1 GiB.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = bytes;
        self
    }

    /// The separate budget for off-heap levels. The default is 0, which sends them to disk.
    pub fn off_heap_memory(mut self, bytes: u64) -> Self {
        self.off_heap_memory = bytes;
        self
    }

    /// What a new block reserves at first, if that much is free. The default is 1 MiB.
    pub fn unroll_threshold(mut self, bytes: u64) -> Self {
        self.unroll_threshold = bytes;
        self
    }

    /// Where the default store puts its folders. The default is [`resolve_local_dirs`]'s answer
    /// for this process's environment.
    pub fn local_dirs(mut self, dirs: Vec<PathBuf>) -> Self {
        self.local_dirs = Some(dirs);
        self
    }

    /// How many folders the default store spreads files over, in each local directory. The
    /// default is 64.
    pub fn sub_directories(mut self, count: usize) -> Self {
        self.sub_directories = Some(count);
        self
    }

    /// Replaces [`Lru`].
    pub fn eviction_policy(mut self, policy: Box<dyn EvictionPolicy>) -> Self {
        self.eviction_policy = policy;
        self
    }

    /// Replaces the default [`DiskStore`], and with it the local directories and sub-directories.
    pub fn block_store(mut self, store: Arc<dyn BlockStore>) -> Self {
        self.block_store = Some(store);
        self
    }

    /// The most bytes that blocks may take on disk. By default there is no limit.
    pub fn disk_limit(mut self, bytes: u64) -> Self {
        self.disk_limit = Some(bytes);
        self
    }

    /// Takes the blocks that exceed the [`disk_limit`](Self::disk_limit), which must be set. It is
    /// usually an [`ObjectBlockStore`](crate::ObjectBlockStore).
    ///
    /// Evicted blocks wait on disk to be moved, and may exceed the limit by the memory budgets.
    pub fn overflow_store(mut self, store: Arc<dyn BlockStore>) -> Self {
        self.overflow_store = Some(store);
        self
    }

    /// Joins this master, rather than one of the block manager's own.
    pub fn master(mut self, master: Arc<dyn Master>) -> Self {
        self.master = master;
        self
    }

    /// Reaches other nodes through this transfer, rather than an [`InProcessTransfer`] of the block
    /// manager's own.
    pub fn block_transfer(mut self, transfer: Arc<dyn BlockTransfer>) -> Self {
        self.transfer = transfer;
        self
    }

    /// Shares `peer`'s master and block transfer, as an executor in the same process.
    pub fn peer_of(self, peer: &BlockManager) -> Self {
        self.master(peer.master().clone()).block_transfer(peer.transfer().clone())
    }

    /// How many broadcast pieces this node sends at once. Further requests wait. The default is 4.
    pub fn max_uploads(mut self, count: usize) -> Self {
        self.max_uploads = count;
        self
    }

    /// Where this node runs, and what it is for. The default is an executor on an unnamed host.
    pub fn node_info(mut self, info: NodeInfo) -> Self {
        self.info = info;
        self
    }

    /// Replaces the default [`ReplicationSettings`].
    pub fn replication(mut self, settings: ReplicationSettings) -> Self {
        self.replication = settings;
        self
    }

    /// Replaces [`RandomReplication`].
    pub fn replication_policy(mut self, policy: Arc<dyn ReplicationPolicy>) -> Self {
        self.replication_policy = policy;
        self
    }

    /// Checks the local directories, and registers with the master.
    pub fn build(self) -> Result<Arc<BlockManager>> {
        if self.max_uploads == 0 {
            return Err(StorageError::InvalidSettings("max_uploads must be at least 1"));
        }
        let disk = match self.block_store {
            Some(store) => store,
            None => Arc::new(disk_store(self.local_dirs, self.sub_directories)?),
        };
        let memory = MemoryStore::new(self.memory, self.off_heap_memory, self.eviction_policy);
        let overflows = self.overflow_store.is_some();
        let disk = limited(disk, self.disk_limit, self.overflow_store, memory.capacity())?;
        let stores = |node: &Weak<Node>| Stores {
            node: BlockManagerId::unique(),
            memory,
            // Dropping a block that has overflowed would free no room.
            disk: match overflows {
                true => disk,
                false => Arc::new(Reclaiming { inner: disk, node: node.clone() }),
            },
            master: self.master,
        };
        let peers = Peers::new(self.info.clone(), self.replication, self.replication_policy);
        let node = Arc::new_cyclic(|node| {
            Node::new(stores(node), self.unroll_threshold, self.transfer, self.max_uploads, peers)
        });
        let Stores { master, memory, node: id, .. } = &*node.stores;
        node.transfer.register(id, BlockServer::new(&node));
        master.register(id, memory.capacity(), Arc::<Node>::downgrade(&node));
        master.update_node(id, self.info);
        Ok(Arc::new(BlockManager { node }))
    }
}

fn limited(
    disk: Arc<dyn BlockStore>,
    limit: Option<u64>,
    overflow: Option<Arc<dyn BlockStore>>,
    overdraft: u64,
) -> Result<Arc<dyn BlockStore>> {
    Ok(match (limit, overflow) {
        (None, None) => disk,
        (None, Some(_)) => {
            return Err(StorageError::InvalidSettings("an overflow store needs a disk limit"));
        }
        (Some(limit), None) => Arc::new(LimitedStore::new(disk, limit)),
        (Some(limit), Some(lower)) => {
            Arc::new(TieredStore::new(LimitedStore::new(disk, limit), lower, overdraft)?)
        }
    })
}

fn disk_store(
    local_dirs: Option<Vec<PathBuf>>,
    sub_directories: Option<usize>,
) -> Result<DiskStore> {
    let local_dirs =
        local_dirs.unwrap_or_else(|| resolve_local_dirs(None, |key| env::var(key).ok()));
    let sub_directories = sub_directories.unwrap_or(DiskBlockManager::DEFAULT_SUB_DIRECTORIES);
    DiskBlockManager::new(local_dirs, sub_directories).map(DiskStore::new)
}
