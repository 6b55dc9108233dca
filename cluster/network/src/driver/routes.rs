//! The calls that the driver's port takes.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use bytes::Bytes;
use charcloth_storage_core::BlockManagerId;

use super::members::Members;
use crate::grpc::{Encoded, Incoming, Method, Outgoing, Routes, UNLIMITED};
use crate::session::{Join, Welcome};
use crate::transfer::NetworkTransfer;
use crate::{NetworkError, Result};

pub(super) struct DriverRoutes {
    pub(super) id: BlockManagerId,
    pub(super) members: Arc<Members>,
    pub(super) transfer: Arc<NetworkTransfer>,
    pub(super) welcome: Bytes,
    pub(super) seats: AtomicU32,
}

#[async_trait]
impl Routes for DriverRoutes {
    async fn answer(self: Arc<Self>, method: Method, mut request: Incoming) -> Result<Outgoing> {
        let rules = self.members.rules;
        match method {
            Method::Hello => {
                let (driver, seat) = (self.id.clone(), self.seats.fetch_add(1, Relaxed));
                let parts = vec![self.welcome.clone()];
                Ok(Encoded::message(&Welcome { driver, seat, rules }, parts, UNLIMITED)?.alone())
            }
            Method::Session => {
                let join: Join = request.expect(rules.max_message_size).await?.head;
                if join.driver != self.id {
                    return Err(NetworkError::Remote("another driver has taken its port".into()));
                }
                Ok(self.members.clone().admit(join, request))
            }
            Method::Fetch | Method::Store => self.transfer.clone().answer(method, request).await,
        }
    }
}
