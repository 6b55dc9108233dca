//! Blocks that the driver keeps, of RDDs that no other node can compute.

use std::borrow::Cow;
use std::sync::Arc;

use charcloth_cleaner::{Cleaned, Reference};
use charcloth_storage_core::{BlockGroup, BlockId, Creation, StorageError};
use futures::executor::block_on;
use tokio::sync::OnceCell;

use crate::context::Engine;
use crate::lineage::resolve;
use crate::run::{Attempt, Caller, run_tasks};
use crate::sink::{Flow, Sink};
use crate::store::{Chunker, read_chunks};
use crate::{Rdd, RddError, Result, StageKind, Storable, StorageLevel};

pub(super) const LEVEL: StorageLevel = StorageLevel::MEMORY_AND_DISK;

/// The stream that has a block for each partition, once they are all stored.
#[derive(Default)]
pub(crate) struct Shelf(OnceCell<Input>);

/// A stream, whose blocks go with the last clone of this.
#[derive(Clone)]
pub(super) struct Input {
    stream: u32,
    _reference: Reference,
}

impl Input {
    pub fn new(engine: &Engine) -> Self {
        let (stream, master) = (engine.blocks.new_rdd_id(), engine.blocks.master().clone());
        let _reference = engine.cleaner.register(Cleaned::Stream(stream), async move {
            Ok(master.discard_group(BlockGroup::Stream(stream)).await?)
        });
        Self { stream, _reference }
    }

    pub fn block(&self, partition: usize) -> BlockId {
        block(self.stream, partition)
    }

    pub fn read<T: Storable>(&self, attempt: &Attempt, at: usize, sink: &mut dyn Sink<T>) -> Flow {
        read_received(self.stream, attempt, at, sink)
    }

    fn write<T: Storable>(&self, rdd: &Rdd<T>, attempt: &Attempt, partition: usize) -> Flow {
        let engine = attempt.engine;
        let created = engine.blocks.create(self.block(partition), LEVEL, engine.packer::<T>());
        let Creation::New(mut writer) = block_on(created)? else { return Ok(()) };
        let mut chunker = Chunker::new(engine.budget.chunk_bytes);
        let mut gather = attempt.each(|record: Cow<T>| {
            if chunker.push(record.into_owned()) {
                chunker.take_with(|chunk| writer.push(chunk))?;
            }
            Ok(())
        });
        rdd.read(attempt, partition, &mut gather)?;
        if let Some(last) = chunker.finish() {
            writer.push(Arc::new(last))?;
        }
        Ok(writer.finish().map(drop)?)
    }
}

impl Shelf {
    pub(super) fn holding(input: Input) -> Self {
        Self(input.into())
    }

    /// Stores the partitions of `rdd`, unless they are stored.
    pub async fn stream<T: Storable>(&self, rdd: &Rdd<T>) -> Result<u32> {
        let fill = || async {
            resolve(&rdd.erased()).await?;
            let (engine, count) = (rdd.node().engine(), rdd.node().partitions());
            let (input, cores) = (Input::new(engine), engine.settings.cores.get());
            let caller = Caller { action: "store for executors", location: rdd.node().location };
            for start in (0..count).step_by(cores) {
                let (source, input) = (rdd.clone(), input.clone());
                let write = move |attempt: &Attempt, at| input.write(&source, attempt, at);
                // The runner's own threads may all be waiting for the job that needs this.
                let batch = start..count.min(start + cores);
                run_tasks(caller, rdd.erased(), StageKind::Streamed, batch, write).await?;
            }
            Ok::<_, RddError>(input)
        };
        Ok(self.0.get_or_try_init(fill).await?.stream)
    }
}

fn block(stream: u32, partition: usize) -> BlockId {
    BlockId::Stream { stream, unique: partition as u64 }
}

/// Reads one of a stream's blocks, on the driver or from it.
pub(crate) fn read_received<T: Storable>(
    stream: u32,
    attempt: &Attempt,
    partition: usize,
    sink: &mut dyn Sink<T>,
) -> Flow {
    let (engine, id) = (attempt.engine, block(stream, partition));
    let gone = || RddError::InputLost(id.clone()).into();
    let lost = |error: StorageError| if error.is_block_lost() { gone() } else { error.into() };
    match block_on(engine.blocks.get(&id)).map_err(lost)? {
        Some(block) => read_chunks(&block, 0..block.len(), sink, lost),
        None if engine.packer().read_remote(&engine.blocks, &id, sink, lost)? => Ok(()),
        None => Err(gone()),
    }
}
