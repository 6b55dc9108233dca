//! A shipment's chunks as messages.

use charcloth_storage_core::{SerializedChunk, Shipment, ShipmentHeader, StorageError};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use crate::grpc::{Encoded, Incoming, Message, Outgoing, UNLIMITED};
use crate::runtime::Task;
use crate::{NetworkError, Result};

/// Small chunks are gathered to about this many bytes, so that they share a write.
const BATCH_SIZE: usize = 1 << 20;

type Chunks = BoxStream<'static, Result<SerializedChunk, StorageError>>;

/// The message's parts are the sections that are present.
#[derive(Serialize, Deserialize)]
struct ChunkHead {
    is_present: Vec<bool>,
    checksum: u64,
}

/// Sends `start` and then the chunks. Reading them may block, so this must itself be polled on the
/// storage runtime, where it reads the first batch; the stream goes back there for each further one.
pub(super) async fn pack(start: Encoded, chunks: Chunks, storage: Handle) -> Outgoing {
    let mut packer = Packer { chunks, is_done: false };
    let first = packer.fill(start).await;
    // The packer outlives its last batch, so an upload keeps its turn until that has been taken.
    let rest = stream::unfold((packer, storage), |(mut packer, storage)| async {
        if packer.is_done {
            return None;
        }
        let next = async { (packer.fill(Encoded::default()).await, packer) };
        let (batch, packer) = Task::spawn(&storage, next).await.ok()?;
        Some((batch, (packer, storage)))
    });
    first.followed_by(rest.boxed())
}

struct Packer {
    chunks: Chunks,
    is_done: bool,
}

impl Packer {
    async fn fill(&mut self, mut batch: Encoded) -> Encoded {
        while !self.is_done && batch.len() < BATCH_SIZE {
            match self.next_message().await {
                Ok(Some(message)) => batch.append(message),
                Ok(None) => self.is_done = true,
                Err(error) => {
                    let failure = Encoded::head(&Err::<ChunkHead, _>(error.portable()));
                    batch.append(failure.unwrap_or_default());
                    self.is_done = true;
                }
            }
        }
        batch
    }

    async fn next_message(&mut self) -> Result<Option<Encoded>> {
        let Some(SerializedChunk { sections, checksum }) = self.chunks.try_next().await? else {
            return Ok(None);
        };
        let is_present = sections.iter().map(Option::is_some).collect();
        let head = Ok::<_, NetworkError>(ChunkHead { is_present, checksum });
        Encoded::message(&head, sections.into_iter().flatten().collect(), UNLIMITED).map(Some)
    }
}

/// The rest of a call, as a shipment. It needs no runtime.
pub(super) fn unpack(header: ShipmentHeader, incoming: Incoming) -> Shipment {
    let chunks = stream::try_unfold(incoming, |mut incoming| async {
        let Some(Message { head, parts }) = incoming.next::<Result<_>>(UNLIMITED).await? else {
            return Ok::<_, NetworkError>(None);
        };
        let (ChunkHead { is_present, checksum }, mut parts) = (head?, parts.into_iter());
        let sections =
            is_present.into_iter().map(|is| is.then(|| parts.next()).flatten()).collect();
        Ok(Some((SerializedChunk { sections, checksum }, incoming)))
    });
    Shipment { header, chunks: chunks.err_into().boxed() }
}
