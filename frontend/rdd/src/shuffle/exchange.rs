//! The blocks between a shuffle's two stages.
//!
//! A map task writes `shuffle_{id}_{map}_0.data`, a run of chunks that each belong to one reducer,
//! and `shuffle_{id}_{map}_0.index`, which says whose each chunk is. They stay in memory as they are
//! while it is free, and otherwise go to disk.

use std::sync::Arc;

use charcloth_cleaner::Cleaned;
use charcloth_storage_core::{BlockId, BlockWriter, Chunk, Creation, StorageError};
use futures::executor::block_on;

use crate::lineage::{Layout, Lineage, Node, Parent};
use crate::run::Attempt;
use crate::sink::{Flow, Sink};
use crate::store::{Chunker, Packer, Records, read_chunks};
use crate::{Rdd, RddError, Record, Storable, StorageLevel};

const LEVEL: StorageLevel = StorageLevel::MEMORY_AND_DISK;

/// A reducer and one of its chunks. An index is these, sorted.
type Entry = (u32, u32);

/// The first stage of a shuffle, whose id is that of the shuffled RDD.
pub(crate) trait MapSide: Send + Sync {
    /// The RDD that has a map task for each partition.
    fn input(&self) -> Parent;

    fn write(&self, shuffle: u32, attempt: &Attempt, map: usize) -> Flow;

    /// The map tasks whose output is not stored.
    fn missing(&self, shuffle: u32) -> Vec<usize> {
        let input = self.input();
        let blocks = &input.node().engine().blocks;
        let is_missing =
            |map: &usize| ids(shuffle, *map).iter().any(|id| blocks.status(id).is_none());
        (0..input.node().partitions()).filter(is_missing).collect()
    }
}

/// The data block and the index block.
fn ids(shuffle: u32, map: usize) -> [BlockId; 2] {
    let (map, reduce) = (map as u64, 0);
    [BlockId::ShuffleData { shuffle, map, reduce }, BlockId::ShuffleIndex { shuffle, map, reduce }]
}

impl<P: Record> Rdd<P> {
    /// An RDD of `partitions`, to which `route` sends records for each partition of this one.
    #[track_caller]
    pub(crate) fn shuffle<T: Storable>(
        &self,
        mut lineage: Lineage,
        partitions: usize,
        route: impl Fn(&Self, &Attempt, usize, &mut MapOutput<T>) -> Flow + Send + Sync + 'static,
    ) -> Rdd<T> {
        let map_side = Shuffle { input: self.clone(), partitions, route: Box::new(route) };
        lineage.layout = Layout::Shuffled(partitions, Arc::new(map_side));
        let node = Node::new(self.context(), lineage);
        let (id, input) = (node.id, self.clone());
        node.on_drop(
            Cleaned::Shuffle(id),
            |master| async move { master.discard_shuffle(id).await },
        );
        Rdd::new(node, move |attempt, reduce, sink| {
            (0..input.node().partitions()).try_for_each(|map| read(attempt, id, map, reduce, sink))
        })
    }
}

struct Shuffle<P, T> {
    input: Rdd<P>,
    partitions: usize,
    route: Box<Route<P, T>>,
}

type Route<P, T> = dyn Fn(&Rdd<P>, &Attempt, usize, &mut MapOutput<T>) -> Flow + Send + Sync;

impl<P: Record, T: Storable> MapSide for Shuffle<P, T> {
    fn input(&self) -> Parent {
        self.input.erased()
    }

    fn write(&self, shuffle: u32, attempt: &Attempt, map: usize) -> Flow {
        let (blocks, budget) = (&attempt.engine.blocks, &attempt.engine.budget);
        let [data, index] = ids(shuffle, map);
        let packer = Packer::standard();
        // The data block's lock lets one task at a time write both blocks.
        let writer = loop {
            match block_on(blocks.create(data.clone(), LEVEL, packer.clone()))? {
                Creation::New(writer) => break writer,
                Creation::Exists(_) if blocks.status(&index).is_some() => return Ok(()),
                // To wait for its readers could be to wait for a stream that waits for this job.
                Creation::Exists(unindexed) => unindexed.forget(),
            }
        };
        block_on(blocks.remove_block(&index));

        let limit =
            (2 * budget.working_bytes() / self.partitions).clamp(1 << 10, budget.chunk_bytes);
        let buckets = (0..self.partitions).map(|_| Chunker::new(limit)).collect();
        let mut output = MapOutput { buckets, entries: Vec::new(), writer, packer };
        (self.route)(&self.input, attempt, map, &mut output)?;
        for (reduce, bucket) in std::mem::take(&mut output.buckets).into_iter().enumerate() {
            bucket.finish().map_or(Ok(()), |last| output.append(reduce, last))?;
        }

        output.entries.sort_unstable();
        let entries: Arc<dyn Chunk> = Arc::new(Records::measured(output.entries));
        blocks.put(index.clone(), LEVEL, Packer::<Entry>::standard(), &[entries])?;
        output.writer.finish().inspect_err(|_| blocks.discard_block(&index))?;
        Ok(())
    }
}

/// Where a map task puts its records.
pub(crate) struct MapOutput<T> {
    buckets: Vec<Chunker<T>>,
    entries: Vec<Entry>,
    writer: BlockWriter,
    packer: Arc<Packer<T>>,
}

impl<T: Storable> MapOutput<T> {
    #[inline]
    pub fn push(&mut self, reduce: usize, record: T) -> Flow {
        let count = self.buckets.len();
        let Some(bucket) = self.buckets.get_mut(reduce) else {
            return Err(RddError::NoSuchPartition(reduce, count).into());
        };
        if bucket.push(record) {
            let chunk = bucket.take_alone();
            self.append(reduce, chunk)?;
        }
        Ok(())
    }

    fn append(&mut self, reduce: usize, chunk: Records<T>) -> Flow {
        if self.entries.is_empty() {
            self.packer.check(&chunk.records[0])?;
        }
        self.entries.push((reduce as u32, self.entries.len() as u32));
        self.writer.push(Arc::new(chunk))?;
        Ok(())
    }
}

/// Pushes what one map task wrote for one reducer.
fn read<T: Storable>(
    attempt: &Attempt,
    shuffle: u32,
    map: usize,
    reduce: usize,
    sink: &mut dyn Sink<T>,
) -> Flow {
    let gone = || RddError::ShuffleLost { shuffle, map }.into();
    let lost = |error: StorageError| match error {
        StorageError::Decode(_, cause) => {
            RddError::Serialization(std::any::type_name::<T>(), cause).into()
        }
        error if error.is_block_lost() => gone(),
        error => error.into(),
    };
    let open = |id| block_on(attempt.engine.blocks.get(id)).map_err(lost)?.ok_or_else(gone);
    let [data, index] = ids(shuffle, map);
    let data = open(&data)?;
    let entries = open(&index)?.chunk(0).map_err(lost)?;
    let entries = Records::<Entry>::of(entries).map_err(|_| gone())?;
    let first = entries.records.partition_point(|entry| (entry.0 as usize) < reduce);
    let ours = entries.records[first..].iter().take_while(|entry| entry.0 as usize == reduce);
    read_chunks(&data, ours.map(|entry| entry.1 as usize), sink, lost)
}
