//! Receiving an async stream into blocks.

use std::convert::Infallible;
use std::panic::Location;
use std::pin::pin;
use std::sync::Arc;

use charcloth_storage_core::{BoxError, Chunk};
use futures::{Stream, StreamExt};

use super::Shelf;
use super::shelf::{Input, LEVEL};
use crate::builder::Origin;
use crate::lineage::{Layout, Lineage, Node};
use crate::store::Chunker;
use crate::{Rdd, RddContext, RddError, Result, Storable};

/// The chunks in a block, and so in a partition: 4 MiB, unless memory is very short.
const BLOCK_CHUNKS: usize = 16;

impl RddContext {
    /// Reads a stream to its end, into `input-{stream}-{n}` blocks that are the RDD's partitions.
    ///
    /// They are kept at `MEMORY_AND_DISK`, because nothing could compute them again.
    #[track_caller]
    pub fn receive<T: Storable>(
        &self,
        records: impl Stream<Item = T>,
    ) -> impl Future<Output = Result<Rdd<T>>> {
        self.try_receive(records.map(Ok::<T, Infallible>))
    }

    /// Like [`receive`](Self::receive), and stops at the stream's first error.
    #[track_caller]
    pub fn try_receive<T: Storable, E: Into<BoxError>>(
        &self,
        records: impl Stream<Item = Result<T, E>>,
    ) -> impl Future<Output = Result<Rdd<T>>> {
        self.receive_at(Location::caller(), records)
    }

    async fn receive_at<T: Storable, E: Into<BoxError>>(
        &self,
        location: &'static Location<'static>,
        records: impl Stream<Item = Result<T, E>>,
    ) -> Result<Rdd<T>> {
        let engine = &self.0;
        let (input, packer) = (Input::new(engine), engine.packer());
        let mut blocks = 0;
        let mut store = |chunks: &[Arc<dyn Chunk>]| {
            let id = input.block(blocks);
            blocks += 1;
            engine.blocks.put(id, LEVEL, packer.clone(), chunks)
        };

        let mut records = pin!(records);
        let (mut chunker, mut chunks) = (Chunker::new(engine.budget.chunk_bytes), Vec::new());
        let mut is_first = true;
        while let Some(record) = records.next().await {
            let record = record.map_err(RddError::user)?;
            if std::mem::take(&mut is_first) {
                packer.check(&record)?;
            }
            if chunker.push(record) {
                chunker.take_with(|chunk| chunks.push(chunk));
            }
            if chunks.len() == BLOCK_CHUNKS {
                store(&std::mem::take(&mut chunks))?;
                // Blocks are evicted one by one, so each pays for what its records share.
                chunker = Chunker::new(engine.budget.chunk_bytes);
            }
        }
        chunks.extend(chunker.finish().map(|last| Arc::new(last) as Arc<dyn Chunk>));
        if !chunks.is_empty() {
            store(&chunks)?;
        }

        let origin = Origin::Driver(Arc::new(Shelf::holding(input.clone())));
        let lineage = Lineage::new("receive", Layout::Fixed(blocks), Vec::new()).with(origin);
        let mut node = Node::new(self, lineage);
        node.location = location;
        Ok(Rdd::new(node, move |attempt, partition, sink| input.read(attempt, partition, sink)))
    }
}
