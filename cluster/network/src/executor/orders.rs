//! What an executor does with the driver's orders and signals.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{BlockManager, StorageEndpoint};
use futures::{FutureExt, future};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::TaskHandler;
use crate::grpc::encode;
use crate::session::{Answer, Order, Removal, Responder, Signal};
use crate::{NetworkError, Result};

pub(super) struct Orders {
    pub(super) blocks: Arc<BlockManager>,
    pub(super) endpoint: Arc<dyn StorageEndpoint>,
    pub(super) handler: Arc<dyn TaskHandler>,
    pub(super) tasks: Handle,
    pub(super) storage: Handle,
    pub(super) leave: CancellationToken,
}

impl Responder for Orders {
    type Request = Order;
    type Notice = Signal;

    fn notice(&self, signal: Signal) -> ControlFlow<()> {
        match signal {
            Signal::Decommission => self.leave.cancel(),
            Signal::Stop => return ControlFlow::Break(()),
        }
        ControlFlow::Continue(())
    }

    fn request(&self, order: Order, payload: Bytes) -> (&Handle, Answer) {
        let (blocks, endpoint) = (self.blocks.clone(), self.endpoint.clone());
        let answer = match order {
            Order::Run if blocks.is_leaving() => future::err(NetworkError::Leaving).boxed(),
            Order::Run => {
                let handler = self.handler.clone();
                return (&self.tasks, async move { Ok(handler.run(payload).await) }.boxed());
            }
            Order::BlockStatus(id) => async move { encode(&blocks.status(&id)) }.boxed(),
            Order::Blocks => {
                async move { encode(&endpoint.matching_blocks(&|_| true).await?) }.boxed()
            }
            Order::Remove(removal) => {
                async move { encode(&remove(&blocks, &*endpoint, removal).await?) }.boxed()
            }
            Order::Discard(removal) => {
                async move { encode(&discard(&blocks, &*endpoint, &removal).await?) }.boxed()
            }
            Order::RestoreCopies(ids) => {
                async move { encode(&endpoint.restore_copies(&ids).await?) }.boxed()
            }
        };
        (&self.storage, answer)
    }
}

async fn discard(
    blocks: &BlockManager,
    endpoint: &dyn StorageEndpoint,
    removal: &Removal,
) -> Result<()> {
    match removal {
        Removal::Block(id) => blocks.discard_block(id),
        Removal::Group(group) => blocks.discard_group(*group),
        Removal::Everything => {
            let ids = endpoint.matching_blocks(&|_| true).await?;
            ids.iter().for_each(|id| blocks.discard_block(id));
        }
    }
    Ok(())
}

/// Discarding first makes the removal outlast a driver that gives up waiting.
async fn remove(
    blocks: &BlockManager,
    endpoint: &dyn StorageEndpoint,
    removal: Removal,
) -> Result<()> {
    discard(blocks, endpoint, &removal).await?;
    match removal {
        Removal::Block(id) => endpoint.remove_block(&id).await?,
        Removal::Group(group) => endpoint.remove_group(group).await?,
        Removal::Everything => {}
    }
    Ok(())
}
