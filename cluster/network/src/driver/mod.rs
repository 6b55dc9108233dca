//! The process that holds the master, and that executors join.

mod answers;
mod member;
mod members;
mod routes;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use charcloth_storage_core::{
    BlockManager, BlockManagerBuilder, BlockManagerId, BlockManagerMaster, Decommissioned, NodeRole,
};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::grpc::{Credentials, Listener};
use crate::runtime::{Runtimes, Task, Threads, wait_for};
use crate::session::{Order, Signal};
use crate::transfer::NetworkTransfer;
use crate::{NetworkError, NetworkSettings, Result};
use members::Members;
use routes::DriverRoutes;

/// How long a stopping driver waits for its executors to hang up.
const FAREWELL: Duration = Duration::from_secs(2);

/// A member of the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecutorInfo {
    /// Its block manager's name.
    pub id: BlockManagerId,
    /// How many tasks it offers to run at once.
    pub cores: usize,
    /// Its advertised host.
    pub host: String,
    /// The `HOST:PORT` that its blocks are fetched from.
    pub address: String,
    /// Its process id, on its own host.
    pub pid: u32,
    /// Whether it is being decommissioned, and so refuses new calls.
    pub is_leaving: bool,
}

/// The head of a cluster. Dropping it [stops](Self::stop) it.
pub struct Driver {
    blocks: Arc<BlockManager>,
    fallback: Option<Arc<BlockManager>>,
    members: Arc<Members>,
    address: String,
    server: Mutex<Option<Task<()>>>,
    _threads: [Threads; 2],
}

impl Driver {
    /// Opens the port, and builds the driver's block manager with the cluster's master and
    /// transfer. Each executor that connects is given `welcome`.
    pub async fn start(
        settings: NetworkSettings,
        blocks: BlockManagerBuilder,
        welcome: Bytes,
    ) -> Result<Self> {
        let rules = settings.rules()?;
        let (runtimes, _threads) = Runtimes::start()?;
        let io = runtimes.io.clone();
        let credentials = Arc::new(Credentials::load(&settings)?);
        let listener = Listener::bind(&settings, &io)?;

        let members = Members::new(rules, runtimes.clone());
        let transfer = NetworkTransfer::new(members.clone(), credentials.clone(), rules, runtimes);
        let build = |builder: BlockManagerBuilder, role| {
            let builder = builder.master(members.master.clone()).block_transfer(transfer.clone());
            builder.node_info(settings.node_info(role)).build()
        };
        let blocks = build(blocks, NodeRole::Driver)?;
        // An ordinary node with no memory, so its blocks are found and removed like any others.
        let fallback = settings.fallback.clone().map(|store| {
            build(BlockManager::builder().memory(0).block_store(store), NodeRole::Fallback)
        });
        let fallback = fallback.transpose()?;

        let (id, seats, address) = (blocks.id().clone(), 0.into(), listener.address.clone());
        let routes = DriverRoutes { id, members: members.clone(), transfer, welcome, seats };
        let server =
            Mutex::new(Some(listener.serve(Arc::new(routes), credentials, &rules, &io)?));
        Ok(Self { blocks, fallback, members, address, server, _threads })
    }

    /// The driver's own block manager. It takes no replicas.
    pub fn blocks(&self) -> &Arc<BlockManager> {
        &self.blocks
    }

    /// The cluster's master. A block's holders may include the driver and its
    /// [fallback](Self::fallback), which are not executors.
    pub fn master(&self) -> &Arc<BlockManagerMaster> {
        &self.members.master
    }

    /// The node that holds the blocks in the fallback store, if one is set.
    pub fn fallback(&self) -> Option<&BlockManagerId> {
        self.fallback.as_ref().map(|node| node.id())
    }

    /// The `HOST:PORT` that executors dial.
    pub fn address(&self) -> String {
        self.address.clone()
    }

    /// The I/O runtime, which lives until the driver is dropped. Whatever blocks it delays
    /// heartbeats.
    pub fn runtime(&self) -> &Handle {
        &self.members.runtimes.io
    }

    /// The members, in the order that they joined. One leaves this list only after the master has
    /// dropped its locations. One that was only cut off may come back under the same id.
    pub fn executors(&self) -> watch::Receiver<Vec<ExecutorInfo>> {
        self.members.listed.subscribe()
    }

    /// Runs an executor's [`TaskHandler`](crate::TaskHandler). When this returns, the master has the
    /// block reports that were made before the reply. Dropping the future cancels the handler's.
    ///
    /// It fails with [`ExecutorLost`](NetworkError::ExecutorLost) as soon as the executor is, and
    /// with [`Leaving`](NetworkError::Leaving) if that is being decommissioned.
    pub async fn call(&self, executor: &BlockManagerId, request: Bytes) -> Result<Bytes> {
        let link = self.members.get(executor)?.link();
        link.request(Order::Run, Some(request)).await
    }

    /// Has an executor finish its calls, move its blocks and exit, and returns once it is no longer
    /// a member. Asking twice is harmless, and dropping the future does not call it off.
    pub async fn decommission(&self, executor: &BlockManagerId) -> Result<Decommissioned> {
        if !self.members.rules.decommission.enabled {
            return Err(NetworkError::DecommissionDisabled);
        }
        let member = self.members.get(executor)?;
        let link = member.link();
        if link.notify(Signal::Decommission).is_ok() {
            link.closed().await;
        }
        let outcome = member.decommissioned.get().cloned();
        outcome.ok_or_else(|| NetworkError::ExecutorLost(executor.clone()))
    }

    /// Tells the executors to exit, closes the port and empties the fallback store. It blocks the
    /// thread until the executors have heard (for 2 s at most) and the store is empty.
    pub fn stop(&self) {
        let Some(server) = self.server.lock().take() else {
            return;
        };
        self.members.stopping.cancel();
        let mut executors = self.executors();
        wait_for(self.runtime(), FAREWELL, async move {
            server.cancel().await;
            executors.wait_for(Vec::is_empty).await.ok();
        });
        self.members.close_all();
        if let Some(fallback) = &self.fallback {
            fallback.stop();
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").field("address", &self.address).finish_non_exhaustive()
    }
}
