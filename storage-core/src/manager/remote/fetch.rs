//! Reading a block from other nodes.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};

use super::holders::Holders;
use crate::manager::codec::Codec;
use crate::manager::node::Node;
use crate::{
    BlockCodec, BlockManager, BlockManagerId, BlockPart, Chunk, Result, ShipmentHeader,
    StorageError,
};

impl BlockManager {
    /// Streams part of a block from the nearest holder that can supply it, and keeps no copy.
    /// `None` if none can.
    ///
    /// `first` is asked before the master is, so it may hold the block without having reported it.
    pub async fn get_remote(
        &self,
        part: BlockPart,
        codec: Arc<dyn BlockCodec>,
        first: Option<&BlockManagerId>,
    ) -> Result<Option<RemoteChunks>> {
        RemoteChunks::open(&self.node, part, codec, Holders::starting_with(first)).await
    }

    /// Like [`get_remote`](Self::get_remote), but asks only `holder`.
    pub async fn get_from(
        &self,
        holder: &BlockManagerId,
        part: BlockPart,
        codec: Arc<dyn BlockCodec>,
    ) -> Result<Option<RemoteChunks>> {
        RemoteChunks::open(&self.node, part, codec, Holders::only(holder)).await
    }
}

/// A block's chunks as they arrive, checked and decoded on the thread that polls. No runtime is
/// needed.
///
/// If the holder fails part-way, the rest comes from a replica. Failing that, the stream ends in an
/// error for which [`is_block_lost`](StorageError::is_block_lost) holds.
pub struct RemoteChunks {
    holder: BlockManagerId,
    chunks: BoxStream<'static, Result<(BlockManagerId, Arc<dyn Chunk>)>>,
}

impl RemoteChunks {
    /// The node that the latest chunk came from, or that the first will come from.
    pub fn holder(&self) -> &BlockManagerId {
        &self.holder
    }

    async fn open(
        node: &Arc<Node>,
        part: BlockPart,
        codec: Arc<dyn BlockCodec>,
        holders: Holders,
    ) -> Result<Option<Self>> {
        node.ensure_running()?;
        let codec = Codec::new(part.id.clone(), Some(codec));
        let mut fetch = Fetch { node: node.clone(), part, codec, holders, opens_files: true };
        Ok(fetch.find_source(None).await?.map(|source| Self {
            holder: source.holder.clone(),
            chunks: stream::try_unfold((fetch, source), |(mut fetch, mut source)| async {
                let chunk = fetch.next_chunk(&mut source).await?;
                Ok(chunk.map(|chunk| ((source.holder.clone(), chunk), (fetch, source))))
            })
            .boxed(),
        }))
    }
}

impl Stream for RemoteChunks {
    type Item = Result<Arc<dyn Chunk>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let next = ready!(self.chunks.poll_next_unpin(context)).transpose()?;
        Poll::Ready(next.map(|(holder, chunk)| {
            self.holder = holder;
            Ok(chunk)
        }))
    }
}

impl fmt::Debug for RemoteChunks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteChunks").field("holder", &self.holder).finish_non_exhaustive()
    }
}

struct Fetch {
    node: Arc<Node>,
    /// What the current source was asked for.
    part: BlockPart,
    codec: Codec,
    holders: Holders,
    /// Whether a holder on this host may name its file, in place of sending it.
    opens_files: bool,
}

struct Source {
    holder: BlockManagerId,
    header: ShipmentHeader,
    chunks: BoxStream<'static, Result<Vec<Option<Bytes>>>>,
    delivered: usize,
}

impl Fetch {
    async fn next_chunk(&mut self, source: &mut Source) -> Result<Option<Arc<dyn Chunk>>> {
        loop {
            let error = match source.chunks.try_next().await {
                Ok(sections) => {
                    source.delivered += 1;
                    return sections.map(|sections| self.codec.decode(sections)).transpose();
                }
                Err(error) => error,
            };
            tracing::warn!("cannot go on reading from {}: {error}", source.holder);
            let asked = self.part.chunk_indexes(source.header.chunks);
            self.part.chunks = Some(asked.into_iter().skip(source.delivered).collect());
            *source = self.find_source(Some(&source.header)).await?.ok_or_else(|| {
                StorageError::Interrupted(
                    self.part.id.clone().into(),
                    source.holder.clone(),
                    error.into(),
                )
            })?;
        }
    }

    async fn find_source(&mut self, resumed: Option<&ShipmentHeader>) -> Result<Option<Source>> {
        while let Some(holder) = self.holders.next(&self.node, &self.part.id).await? {
            match self.open(&holder).await {
                Ok(Some(source)) if resumed.is_none_or(|h| h.origin == source.header.origin) => {
                    return Ok(Some(source));
                }
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!("cannot fetch {} from {holder}: {error}", self.part.id)
                }
            }
        }
        Ok(None)
    }

    /// Waits for the first chunk, since until that is handed over any copy will do.
    async fn open(&mut self, holder: &BlockManagerId) -> Result<Option<Source>> {
        let host = self.opens_files.then_some(&*self.node.peers.here.host);
        let Some(mut shipment) = self.node.transfer.stream_to(holder, &self.part, host).await?
        else {
            return Ok(None);
        };
        let header = shipment.header.clone();
        let mut rest = match &header.file {
            None => shipment.verified(),
            Some(file) => {
                // A reply that is dropped before its end would be reset.
                shipment.chunks.next().await;
                // Should the file fail, its holder sends the bytes, or finds that it has lost them.
                self.opens_files = false;
                self.holders.repeat();
                match file.read(self.part.clone()) {
                    Ok(chunks) => chunks,
                    Err(error) => {
                        tracing::debug!("{holder} will be asked for the bytes: {error}");
                        return Ok(None);
                    }
                }
            }
        };
        let chunks = match rest.try_next().await? {
            Some(first) => stream::iter([Ok(first)]).chain(rest).boxed(),
            None => stream::empty().boxed(),
        };
        Ok(Some(Source { holder: holder.clone(), header, chunks, delivered: 0 }))
    }
}
