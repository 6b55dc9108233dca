//! A process that joins a driver, holds blocks and runs its requests.

mod ids;
mod master;
mod membership;
mod orders;

use std::sync::Arc;
use std::{fmt, future, process};

use async_trait::async_trait;
use bytes::Bytes;
use charcloth_storage_core::{
    BlockManager, BlockManagerBuilder, BlockManagerId, NodeInfo, NodeRole,
};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::grpc::{Client, Credentials, Encoded, Listener, Message, Method, UNLIMITED};
use crate::runtime::{Runtimes, Task, Threads, within};
use crate::session::{Join, Welcome};
use crate::settings::Rules;
use crate::transfer::NetworkTransfer;
use crate::{NetworkError, NetworkSettings, Result};
use master::RemoteMaster;
use membership::Membership;
use orders::Orders;

/// Runs the driver's [calls](crate::Driver::call) on an executor, several at once.
#[async_trait]
pub trait TaskHandler: Send + Sync + 'static {
    /// The reply to `request`. The future is dropped if the driver gives up on it.
    async fn run(&self, request: Bytes) -> Bytes;
}

/// A process that the driver has admitted, and that becomes a member once it
/// [serves](Self::serve).
pub struct Executor {
    driver: BlockManagerId,
    welcome: Bytes,
    rules: Rules,
    info: NodeInfo,
    address: String,
    master: Arc<RemoteMaster>,
    transfer: Arc<NetworkTransfer>,
    credentials: Arc<Credentials>,
    runtimes: Runtimes,
    _server: Task<()>,
    _threads: [Threads; 2],
}

impl Executor {
    /// Opens this side's port and greets the driver at `HOST:PORT`, which checks the secret and
    /// that both run the same binary.
    pub async fn connect(driver: &str, settings: NetworkSettings) -> Result<Self> {
        let own_rules = settings.rules()?;
        let (runtimes, _threads) = Runtimes::start()?;
        let io = &runtimes.io;
        let credentials = Arc::new(Credentials::load(&settings)?);
        let listener = Listener::bind(&settings, io)?;

        let client = Client::new(driver, &credentials, &own_rules, io)?;
        let hello = within(own_rules.timeout, async move {
            client.call(Method::Hello, Encoded::default().alone()).await?.expect(UNLIMITED).await
        });
        let Message { head, mut parts } = Task::spawn(io, hello).await??;
        let Welcome { driver: driver_id, seat, rules } = head;

        let master = Arc::new(RemoteMaster::new(driver.to_owned(), seat));
        let transfer =
            NetworkTransfer::new(master.clone(), credentials.clone(), rules, runtimes.clone());
        Ok(Self {
            driver: driver_id,
            welcome: parts.pop().unwrap_or_default(),
            info: settings.node_info(NodeRole::Executor),
            address: listener.address.clone(),
            _server: listener.serve(transfer.clone(), credentials.clone(), &rules, io)?,
            rules,
            master,
            transfer,
            credentials,
            runtimes,
            _threads,
        })
    }

    /// What the driver was [started](crate::Driver::start) with.
    pub fn welcome(&self) -> &Bytes {
        &self.welcome
    }

    /// Gives this executor's one block manager the cluster's master and transfer.
    pub fn attach(&self, blocks: BlockManagerBuilder) -> BlockManagerBuilder {
        let blocks = blocks.master(self.master.clone()).block_transfer(self.transfer.clone());
        blocks.node_info(self.info.clone())
    }

    /// Joins the cluster and runs the driver's calls, on the runtime that polls this (or with none,
    /// on `cores` threads of their own). `leave` starts decommissioning.
    ///
    /// It succeeds once the driver has stopped or this executor has left, and fails with
    /// [`DriverLost`](NetworkError::DriverLost) if the driver dies. Either way it stops `blocks`,
    /// so that their files go.
    pub async fn serve(
        self,
        blocks: Arc<BlockManager>,
        cores: usize,
        handler: Arc<dyn TaskHandler>,
        leave: impl Future<Output = ()> + Send,
    ) -> Result<()> {
        let (tasks, _own_threads) = match Handle::try_current() {
            Ok(runtime) => (runtime, None),
            Err(_) => {
                Threads::start("charcloth-task", cores).map(|t| (t.handle.clone(), Some(t)))?
            }
        };
        let membership = self.membership(blocks.clone(), cores, handler, tasks)?;
        let start_leaving = membership.orders.leave.clone();
        let pass_on_leave = async {
            leave.await;
            start_leaving.cancel();
            future::pending().await
        };
        let ended = tokio::select! {
            ended = Task::spawn(&self.runtimes.io, membership.run()) => ended.flatten(),
            () = self.master.unregistered.cancelled() => Ok(()),
            never = pass_on_leave => never,
        };
        blocks.stop();
        ended
    }

    fn membership(
        &self,
        blocks: Arc<BlockManager>,
        cores: usize,
        handler: Arc<dyn TaskHandler>,
        tasks: Handle,
    ) -> Result<Membership> {
        let endpoint = self.master.endpoint(blocks.id()).ok_or_else(|| {
            NetworkError::InvalidSettings(
                "the block manager is not the one that was attached".into(),
            )
        })?;
        let join = Join {
            driver: self.driver.clone(),
            id: blocks.id().clone(),
            info: self.info.clone(),
            address: self.address.clone(),
            cores,
            pid: process::id(),
            max_memory: blocks.max_memory(),
            was_member: false,
        };
        let (storage, leave) = (self.runtimes.storage.clone(), CancellationToken::new());
        Ok(Membership {
            join,
            master: self.master.clone(),
            orders: Orders { blocks, endpoint, handler, tasks, storage, leave },
            credentials: self.credentials.clone(),
            rules: self.rules,
            runtimes: self.runtimes.clone(),
        })
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").field("address", &self.address).finish_non_exhaustive()
    }
}
