//! An executor's life as a member: joining, joining again, and leaving.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use charcloth_storage_core::{BlockManager, Decommissioned};

use super::master::RemoteMaster;
use super::orders::Orders;
use crate::grpc::{Client, Credentials, Encoded, Incoming, Method};
use crate::runtime::{Runtimes, Task, within};
use crate::session::{Join, Report, ToDriver};
use crate::settings::Rules;
use crate::{DecommissionSettings, NetworkError, Result};

/// Keeps an executor whose sessions all fail from spinning.
const REJOIN_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Membership {
    pub(super) join: Join,
    pub(super) master: Arc<RemoteMaster>,
    pub(super) orders: Orders,
    pub(super) credentials: Arc<Credentials>,
    pub(super) rules: Rules,
    pub(super) runtimes: Runtimes,
}

/// Closes a session however it ends, so that its tasks are cancelled.
struct Session(Arc<ToDriver>);

impl Drop for Session {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Membership {
    /// Runs on the I/O runtime. A session that breaks is followed by another, if the driver lives.
    pub(super) async fn run(mut self) -> Result<()> {
        loop {
            let joined = within(self.rules.timeout, self.join()).await;
            let (session, incoming) =
                joined.map_err(|cause| NetworkError::DriverLost(cause.to_string()))?;
            self.join.was_member = true;
            match self.take_part(&session.0, incoming).await {
                Ok(()) => return Ok(()),
                Err(error) => tracing::info!("the session with the driver ended: {error}"),
            }
            drop(session);
            tokio::time::sleep(REJOIN_PAUSE).await;
        }
    }

    async fn join(&self) -> Result<(Session, Incoming)> {
        let lost = || NetworkError::DriverLost("its session ended".into());
        let (link, messages) = ToDriver::new(self.rules, lost);
        let session = Session(link);
        self.master.resume(session.0.clone());
        let join = Encoded::head(&Join { info: self.master.info(), ..self.join.clone() })?;
        // A new connection, because the last may be dead without knowing it.
        let address = &self.master.driver_address;
        let client = Client::new(address, &self.credentials, &self.rules, &self.runtimes.io)?;
        Ok((session, client.call(Method::Session, join.followed_by(messages)).await?))
    }

    /// Succeeds if the executor should exit.
    async fn take_part(&self, link: &Arc<ToDriver>, incoming: Incoming) -> Result<()> {
        let mut conversation = pin!(link.run(incoming, &self.orders));
        let outcome = tokio::select! {
            ended = &mut conversation => return ended,
            outcome = self.leave_when_told(link) => outcome?,
        };
        if let Some(outcome) = outcome {
            if !outcome.lost.is_empty() {
                tracing::warn!("{} blocks are lost with this executor", outcome.lost.len());
            }
            // The driver hangs up once it has heard.
            if link.notify(Report::Decommissioned(outcome)).is_ok() {
                conversation.await.ok();
            }
        }
        Ok(())
    }

    /// `None` if decommissioning is off.
    async fn leave_when_told(&self, link: &ToDriver) -> Result<Option<Decommissioned>> {
        self.orders.leave.cancelled().await;
        let (blocks, settings) = (self.orders.blocks.clone(), self.rules.decommission);
        if !settings.enabled {
            return Ok(None);
        }
        blocks.start_leaving();
        link.idle().await;
        Task::spawn(&self.runtimes.storage, migrate(blocks, settings)).await.map(Some)
    }
}

async fn migrate(blocks: Arc<BlockManager>, settings: DecommissionSettings) -> Decommissioned {
    let mut outcome = blocks.migrate(&settings.migration).await;
    for _ in 0..settings.retries {
        if !outcome.is_worth_retrying {
            break;
        }
        tokio::time::sleep(settings.retry_interval).await;
        let moved_before = outcome.moved;
        outcome = blocks.migrate(&settings.migration).await;
        outcome.lost.retain(|id| !moved_before.contains_key(id));
        outcome.moved.extend(moved_before);
    }
    outcome
}
