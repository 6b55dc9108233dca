//! Reading a persisted partition, and storing it if it is not there.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{
    BlockCodec, BlockId, BlockReader, BlockWriter, BoxError, Chunk, Creation, StorageError,
};
use futures::executor::block_on;
use get_size2::GetSize;

use super::{Chunker, Found, Packer, Records, Tally, Visible, Visit, read_chunks};
use crate::run::{Attempt, locals};
use crate::sink::{Flow, Sink, Stop};
use crate::{Rdd, Record, Storable, StorageLevel};

/// The mark of a persisted RDD.
pub(crate) struct Cache<T> {
    pub level: StorageLevel,
    /// Chosen here, where the records are known to have a size.
    pub read: Read<T>,
    pub visible: Arc<Visible>,
    pub tally: Arc<Tally>,
    codec: Arc<dyn BlockCodec>,
    /// The same codec, if the records can be bytes and so can be read from another node.
    packer: Option<Arc<Packer<T>>>,
}

type Read<T> = fn(&Rdd<T>, &Cache<T>, &Attempt, usize, &mut dyn Sink<T>) -> Flow;

impl<T: Record + GetSize> Cache<T> {
    /// `MEMORY_ONLY`, for records that may have no serde.
    pub fn of_values() -> Self {
        let (level, codec) = (StorageLevel::MEMORY_ONLY, Arc::new(NeverEncoded));
        Self { level, read, visible: Arc::default(), tally: Arc::default(), codec, packer: None }
    }
}

impl<T: Storable> Cache<T> {
    pub fn new(level: StorageLevel, packer: Arc<Packer<T>>) -> Self {
        Self { level, codec: packer.clone(), packer: Some(packer), ..Self::of_values() }
    }
}

fn read<T: Record + GetSize>(
    rdd: &Rdd<T>,
    cache: &Cache<T>,
    attempt: &Attempt,
    partition: usize,
    sink: &mut dyn Sink<T>,
) -> Flow {
    let (engine, id) = (attempt.engine, rdd.node().block(partition));
    let blame = |error: StorageError| attempt.blame_cache(&id, error.into());
    let (key, blocks) = ((rdd.id(), partition), &engine.blocks);
    let is_visible = attempt.inputs.is_some_and(|inputs| inputs.is_visible(rdd.id(), partition));
    let visit = |found| {
        let visit = Visit { rdd: rdd.id(), partition, level: cache.level, found };
        attempt.visits.borrow_mut().push((cache.tally.clone(), visit));
    };
    if is_visible
        && attempt.may_store
        && blocks.status(&id).is_none()
        && let Some(packer) = &cache.packer
    {
        let outcome = packer.read_remote(blocks, &id, sink, blame);
        // A sink that has had enough ends the read early, and its task still succeeds.
        if !matches!(outcome, Ok(false)) {
            visit(Found::Elsewhere);
            return outcome.map(drop);
        }
    }

    // A copy that is not visible may be a replica, from a task that was lost with its updates.
    let must_compute = attempt.inputs.is_some_and(|inputs| inputs.guards_updates)
        && !is_visible
        && !attempt.accounted.borrow().contains(&key);
    let account = || {
        if attempt.inputs.is_some() && !is_visible {
            attempt.accounted.borrow_mut().insert(key);
        }
    };
    let block = match cache.open(attempt, &id).map_err(blame)? {
        Some(Creation::Exists(block)) if engine.visibility.admit(attempt, &id) && !must_compute => {
            visit(Found::Here);
            block
        }
        Some(Creation::New(writer)) => {
            let filled = fill(rdd, cache, attempt, partition, writer, sink);
            visit(Found::Nowhere { is_stored: matches!(filled, Ok(Some(_))) });
            let Some(block) = filled? else { return Ok(()) };
            block
        }
        unusable => {
            drop(unusable);
            let computed = rdd.compute(attempt, partition, sink).inspect(|()| account());
            return computed.inspect_err(|_| engine.visibility.withdraw(attempt, &id));
        }
    };
    account();
    read_chunks(&block, 0..block.len(), sink, blame)
}

impl<T> Cache<T> {
    /// This node's copy, or else its writer. `None` if there is neither.
    fn open(&self, attempt: &Attempt, id: &BlockId) -> Result<Option<Creation>, StorageError> {
        let (blocks, codec) = (&attempt.engine.blocks, self.codec.clone());
        if !attempt.may_store {
            return Ok(block_on(blocks.get_as(id, codec)).ok().flatten().map(Creation::Exists));
        }
        match block_on(blocks.create(id.clone(), self.level, codec)) {
            Err(StorageError::Leaving) => Ok(None),
            created => created.map(Some),
        }
    }
}

/// Computes the whole partition into its block, and opens that. If the block is refused part-way,
/// every record goes to `sink` instead.
fn fill<T: Record + GetSize>(
    rdd: &Rdd<T>,
    cache: &Cache<T>,
    attempt: &Attempt,
    partition: usize,
    writer: BlockWriter,
    sink: &mut dyn Sink<T>,
) -> Flow<Option<BlockReader>> {
    let (engine, id) = (attempt.engine, rdd.node().block(partition));
    let adds_before = locals::adds();
    let mut filling = Filling { attempt, id: &id, writer: Some(writer), sink };
    let mut chunker = Chunker::new(engine.budget.chunk_bytes);
    let mut gather = attempt.each(|record: Cow<T>| {
        if filling.writer.is_none() {
            filling.sink.push(record)
        } else if chunker.push(record.into_owned()) {
            chunker.take_with(|chunk| filling.store(chunk))
        } else {
            Ok(())
        }
    });
    rdd.compute(attempt, partition, &mut gather)?;
    if let Some(last) = chunker.finish() {
        filling.store(Arc::new(last))?;
    }
    let Some(writer) = filling.writer else {
        return Ok(None);
    };
    engine.visibility.produce(attempt, &id, locals::adds() > adds_before);
    let block = writer.finish().map_err(|error| attempt.blame_cache(&id, error.into()))?;
    block.iter().for_each(BlockReader::mark_recomputable);
    // An unpersist may have come between reading the mark and creating the block.
    if !rdd.0.cache.read().as_deref().is_some_and(|current| std::ptr::eq(current, cache)) {
        engine.blocks.discard_block(&id);
    } else if attempt.inputs.is_some() {
        block_on(engine.blocks.replicate(&id));
    }
    block
        .map(Some)
        .ok_or_else(|| attempt.blame_cache(&id, StorageError::Abandoned(id.clone()).into()))
}

struct Filling<'a, T> {
    attempt: &'a Attempt<'a>,
    id: &'a BlockId,
    writer: Option<BlockWriter>,
    sink: &'a mut dyn Sink<T>,
}

impl<T: Record> Filling<'_, T> {
    fn store(&mut self, chunk: Arc<dyn Chunk>) -> Flow {
        let (attempt, id) = (self.attempt, self.id);
        let blame = |error: StorageError| -> Stop { attempt.blame_cache(id, error.into()) };
        if let Some(writer) = &mut self.writer
            && writer.push(chunk).map_err(blame)?
        {
            return Ok(());
        }
        for chunk in self.writer.take().and_then(BlockWriter::into_chunks).into_iter().flatten() {
            let misread = |cause| blame(StorageError::Decode(id.clone(), cause));
            Records::of(chunk.map_err(blame)?).map_err(misread)?.send(self.sink)?;
        }
        Ok(())
    }
}

/// The codec of a level that holds only the records themselves, which need no serde.
struct NeverEncoded;

const NEVER_ENCODED: &str = "its level keeps only values in memory";

impl BlockCodec for NeverEncoded {
    fn encode(&self, _: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        Err(NEVER_ENCODED.into())
    }

    fn decode(&self, _: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Err(NEVER_ENCODED.into())
    }
}
