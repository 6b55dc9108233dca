//! The blocks between a shuffle's two stages.
//!
//! A map task writes `shuffle_{id}_{map}_0.data`, a run of chunks that each belong to one reducer,
//! and `shuffle_{id}_{map}_0.index`, which says whose each chunk is. They stay in memory as they are
//! while it is free, and otherwise go to disk.

use std::sync::Arc;

use charcloth_cleaner::Cleaned;
use charcloth_storage_core::{BlockId, BlockWriter, Chunk, Creation};
use futures::executor::block_on;

use super::fetch;
use crate::builder::scope;
use crate::cluster::MapOutputs;
use crate::lineage::{Layout, Lineage, Node, Parent};
use crate::run::Attempt;
use crate::sink::Flow;
use crate::store::{Chunker, Packer, Records};
use crate::{Rdd, RddError, Record, Storable, StorageLevel};

const LEVEL: StorageLevel = StorageLevel::MEMORY_AND_DISK;

/// A reducer and one of its chunks. An index is these, sorted.
pub(super) type Entry = (u32, u32);

/// The first stage of a shuffle, whose id is that of the shuffled RDD.
pub(crate) trait MapSide: Send + Sync {
    /// The RDD that has a map task for each partition.
    fn input(&self) -> Parent;

    fn write(&self, shuffle: u32, attempt: &Attempt, map: usize) -> Flow;

    /// What a driver knows of the output on its executors.
    fn outputs(&self) -> &Arc<MapOutputs>;

    /// The map tasks whose output is not stored.
    fn missing(&self, shuffled: &Node) -> Vec<usize> {
        let (id, blocks) = (shuffled.id, &shuffled.engine().blocks);
        let is_missing = |&map: &usize| match shuffled.executors() {
            Some(executors) => self.outputs().holder(&**executors, id, map).is_none(),
            None => map_blocks(id, map).iter().any(|block| blocks.status(block).is_none()),
        };
        (0..self.input().node().partitions()).filter(is_missing).collect()
    }
}

/// The data block and the index block.
pub(crate) fn map_blocks(shuffle: u32, map: usize) -> [BlockId; 2] {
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
        let (route, outputs) = (Box::new(route), Arc::default());
        let map_side = Shuffle { input: self.clone(), partitions, route, outputs };
        lineage.layout = Layout::Shuffled(partitions, Arc::new(map_side));
        let node = Node::new(self.context(), lineage);
        let (id, input) = (node.id, self.clone());
        node.on_drop(
            Cleaned::Shuffle(id),
            |master| async move { master.discard_shuffle(id).await },
        );
        let shuffled = Rdd::new(node, move |attempt, reduce, sink| {
            fetch::read(attempt, id, input.node().partitions(), reduce, sink)
        });
        scope::note_shuffle(shuffled.erased());
        shuffled
    }
}

struct Shuffle<P, T> {
    input: Rdd<P>,
    partitions: usize,
    route: Box<Route<P, T>>,
    outputs: Arc<MapOutputs>,
}

type Route<P, T> = dyn Fn(&Rdd<P>, &Attempt, usize, &mut MapOutput<T>) -> Flow + Send + Sync;

impl<P: Record, T: Storable> MapSide for Shuffle<P, T> {
    fn input(&self) -> Parent {
        self.input.erased()
    }

    fn outputs(&self) -> &Arc<MapOutputs> {
        &self.outputs
    }

    fn write(&self, shuffle: u32, attempt: &Attempt, map: usize) -> Flow {
        let blocks = &attempt.engine.blocks;
        let [data, index] = map_blocks(shuffle, map);
        // The data block's lock lets one task at a time write both blocks.
        let mut writer = loop {
            match block_on(blocks.create(data.clone(), LEVEL, Packer::<T>::standard()))? {
                Creation::New(writer) => break writer,
                Creation::Exists(written) if blocks.status(&index).is_some() => {
                    drop(written);
                    // The driver may never have had the updates of the task that wrote them.
                    if attempt.inputs.is_some_and(|inputs| inputs.guards_updates) {
                        self.route_into(None, attempt, map)?;
                    }
                    return Ok(());
                }
                // To wait for its readers could be to wait for a stream that waits for this job.
                Creation::Exists(unindexed) => unindexed.forget(),
            }
        };
        block_on(blocks.remove_block(&index));

        let mut entries = self.route_into(Some(&mut writer), attempt, map)?;
        entries.sort_unstable();
        let entries: Arc<dyn Chunk> = Arc::new(Records::measured(entries));
        // On an executor, the cleaner does not wait for a cancelled task.
        attempt.proceed()?;
        blocks.put(index.clone(), LEVEL, Packer::<Entry>::standard(), &[entries])?;
        writer.finish().inspect_err(|_| blocks.discard_block(&index))?;
        Ok(())
    }
}

impl<P: Record, T: Storable> Shuffle<P, T> {
    /// Computes a map task's chunks, and gives their index.
    fn route_into(
        &self,
        writer: Option<&mut BlockWriter>,
        attempt: &Attempt,
        map: usize,
    ) -> Flow<Vec<Entry>> {
        let budget = &attempt.engine.budget;
        let limit =
            (2 * budget.working_bytes() / self.partitions).clamp(1 << 10, budget.chunk_bytes);
        let buckets = (0..self.partitions).map(|_| Chunker::new(limit)).collect();
        let mut output = MapOutput { buckets, entries: Vec::new(), writer };
        (self.route)(&self.input, attempt, map, &mut output)?;
        for (reduce, bucket) in std::mem::take(&mut output.buckets).into_iter().enumerate() {
            bucket.finish().map_or(Ok(()), |last| output.append(reduce, last))?;
        }
        Ok(output.entries)
    }
}

/// Where a map task puts its records.
pub(crate) struct MapOutput<'a, T> {
    buckets: Vec<Chunker<T>>,
    entries: Vec<Entry>,
    /// `None` if the output is stored already.
    writer: Option<&'a mut BlockWriter>,
}

impl<T: Storable> MapOutput<'_, T> {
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
            Packer::standard().check(&chunk.records[0])?;
        }
        self.entries.push((reduce as u32, self.entries.len() as u32));
        if let Some(writer) = &mut self.writer {
            writer.push(Arc::new(chunk))?;
        }
        Ok(())
    }
}
