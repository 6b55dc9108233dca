//! Executors joining and leaving.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use charcloth_storage_core::{BlockManagerId, BlockManagerMaster, Master, NodeRole};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::ExecutorInfo;
use super::answers::Answers;
use super::member::Member;
use crate::grpc::{Incoming, Outgoing};
use crate::runtime::Runtimes;
use crate::session::{Join, Removal, Signal, ToExecutor};
use crate::settings::Rules;
use crate::transfer::Directory;
use crate::{NetworkError, Result};

/// How long a lost executor's missed removals are kept. After that it comes back empty.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);

pub(super) struct Members {
    pub(super) master: Arc<BlockManagerMaster>,
    pub(super) listed: watch::Sender<Vec<ExecutorInfo>>,
    pub(super) rules: Rules,
    pub(super) runtimes: Runtimes,
    pub(super) stopping: CancellationToken,
    known: Mutex<HashMap<BlockManagerId, Arc<Member>>>,
}

impl Members {
    pub(super) fn new(rules: Rules, runtimes: Runtimes) -> Arc<Self> {
        let (master, listed, stopping, known) = Default::default();
        Arc::new(Self { master, listed, rules, runtimes, stopping, known })
    }

    pub(super) fn get(&self, id: &BlockManagerId) -> Result<Arc<Member>> {
        self.known.lock().get(id).cloned().ok_or_else(|| NetworkError::ExecutorLost(id.clone()))
    }

    /// Starts an executor's session, after ending its previous one.
    pub(super) fn admit(self: Arc<Self>, join: Join, incoming: Incoming) -> Outgoing {
        let id = join.id.clone();
        let (link, outgoing) =
            ToExecutor::new(self.rules, move || NetworkError::ExecutorLost(id.clone()));
        let member = self.member_for(&join, &link);
        self.runtimes.io.clone().spawn(async move {
            let seat = member.seat.clone().lock_owned().await;
            member.resume(link.clone());
            self.enter(&join, &member);
            let ended = self.converse(&join.id, &member, &link, incoming).await;
            self.remove(&join.id, ended);
            // Last, so that whoever hears of the loss finds the master and the list up to date.
            link.close();
            drop(seat);

            tokio::time::sleep(REMEMBERED_FOR).await;
            if Arc::ptr_eq(&member.link(), &link) {
                self.known.lock().remove(&join.id);
            }
        });
        outgoing
    }

    pub(super) fn close_all(&self) {
        self.known.lock().values().for_each(|member| member.link().close());
    }

    fn member_for(&self, join: &Join, link: &Arc<ToExecutor>) -> Arc<Member> {
        let mut known = self.known.lock();
        if let Some(member) = known.get(&join.id) {
            member.link().close();
            return member.clone();
        }
        let member = Arc::new(Member::new(link.clone(), self.runtimes.io.clone()));
        if join.was_member {
            member.owe(Removal::Everything);
        }
        known.insert(join.id.clone(), member.clone());
        member
    }

    fn enter(&self, join: &Join, member: &Arc<Member>) {
        let Join { id, info, address, cores, pid, max_memory, .. } = join.clone();
        self.master.register(&id, max_memory, Arc::<Member>::downgrade(member));
        self.master.update_node(&id, info.clone());
        let (host, is_leaving) = (info.host, info.role == NodeRole::Leaving);
        let executor = ExecutorInfo { id, cores, host, address, pid, is_leaving };
        self.listed.send_modify(|all| all.push(executor));
        let master = self.master.clone();
        self.runtimes.storage.spawn(async move { master.restore_copies().await });
    }

    async fn converse(
        self: &Arc<Self>,
        id: &BlockManagerId,
        member: &Member,
        link: &Arc<ToExecutor>,
        incoming: Incoming,
    ) -> Result<()> {
        let pass_on_stop = async {
            self.stopping.cancelled().await;
            link.notify(Signal::Stop)?;
            std::future::pending().await
        };
        let answers = Answers { members: self, id, member };
        tokio::select! {
            ended = link.run(incoming, &answers) => ended,
            failed = pass_on_stop => failed,
        }
    }

    fn remove(&self, id: &BlockManagerId, ended: Result<()>) {
        let repairs = self.master.remove_node(id);
        self.listed.send_modify(|all| all.retain(|executor| executor.id != *id));
        if !self.stopping.is_cancelled() {
            if let Err(error) = ended {
                tracing::warn!("executor {id} was lost: {error}");
            }
            self.runtimes.storage.spawn(repairs);
        }
    }
}

#[async_trait]
impl Directory for Members {
    async fn address(&self, node: &BlockManagerId) -> Result<Option<String>> {
        let listed = self.listed.borrow();
        Ok(listed.iter().find(|executor| executor.id == *node).map(|found| found.address.clone()))
    }

    /// The master is in this process, and has heard every report as it was made.
    async fn flush(&self) -> Result<()> {
        Ok(())
    }
}
