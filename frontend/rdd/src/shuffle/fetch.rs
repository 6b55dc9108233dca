//! A reducer's reading of map output, from its own node or from others.

use std::any::type_name;
use std::sync::Arc;

use charcloth_storage_core::{
    BlockId, BlockManager, BlockManagerId, BlockPart, Chunk, RemoteChunks, StorageError,
};
use futures::executor::{block_on, block_on_stream};
use futures::{StreamExt, TryStreamExt, stream};

use super::exchange::{Entry, map_blocks};
use crate::run::Attempt;
use crate::sink::{Flow, Sink, Stop};
use crate::store::{Packer, Records, Undecoded, read_chunks};
use crate::{RddError, Storable};

/// So many outputs are fetched ahead of the one that is being read, up to so many chunks of each.
/// That is a few megabytes, which are not charged.
const OUTPUTS_AHEAD: usize = 8;
const CHUNKS_AHEAD: usize = 4;

/// Pushes what each of a shuffle's map tasks wrote for one reducer, in the order of the tasks.
pub(super) fn read<T: Storable>(
    attempt: &Attempt,
    shuffle: u32,
    maps: usize,
    reduce: usize,
    sink: &mut dyn Sink<T>,
) -> Flow {
    let (packer, index_packer) = (Packer::standard(), Packer::standard());
    let reducer = Reducer { attempt, shuffle, reduce, packer, index_packer };
    match attempt.inputs {
        None => (0..maps).try_for_each(|map| reducer.read_local(map, sink)),
        Some(inputs) => {
            let holder = |map: usize| inputs.shuffles.get(&shuffle)?.get(map)?.as_ref();
            let holders = (0..maps).map(|map| holder(map).ok_or_else(|| reducer.gone(map)));
            reducer.read_anywhere(holders.collect::<Flow<Vec<_>>>()?, sink)
        }
    }
}

struct Reducer<'a, T> {
    attempt: &'a Attempt<'a>,
    shuffle: u32,
    reduce: usize,
    packer: Arc<Packer<T>>,
    index_packer: Arc<Packer<Entry>>,
}

/// The start of a reducer's share of another node's output.
struct Fetched {
    holder: BlockManagerId,
    first: Vec<Arc<dyn Chunk>>,
    rest: Vec<usize>,
}

impl<T: Storable> Reducer<'_, T> {
    fn read_local(&self, map: usize, sink: &mut dyn Sink<T>) -> Flow {
        let (blocks, lost) = (&self.attempt.engine.blocks, |error| self.lost(map, error));
        let open = |id, codec| {
            block_on(blocks.get_as(id, codec)).map_err(lost)?.ok_or_else(|| self.gone(map))
        };
        let [data, index] = map_blocks(self.shuffle, map);
        let data = open(&data, self.packer.clone())?;
        let entries = open(&index, self.index_packer.clone())?.chunk(0).map_err(lost)?;
        let entries = Records::<Entry>::of(entries).map_err(|_| self.gone(map))?;
        read_chunks(&data, chunks_of(&entries.records, self.reduce), sink, lost)
    }

    fn read_anywhere(&self, holders: Vec<&BlockManagerId>, sink: &mut dyn Sink<T>) -> Flow {
        let engine = self.attempt.engine;
        let is_local = |map| {
            map_blocks(self.shuffle, map).iter().all(|block| engine.blocks.status(block).is_some())
        };
        let is_local: Vec<bool> = (0..holders.len()).map(is_local).collect();
        let fetches = (0..holders.len()).filter(|map| !is_local[*map]).map(|map| {
            let (blocks, holder) = (engine.blocks.clone(), holders[map].clone());
            let (ids, reduce) = (map_blocks(self.shuffle, map), self.reduce);
            engine.files.run_while_awaited(async move {
                Ok(fetch_start(&blocks, &holder, ids, reduce).await)
            })
        });
        // The first fetches start now, and so overlap the reading of local output.
        let mut fetches = fetches.fuse();
        let started: Vec<_> = fetches.by_ref().take(OUTPUTS_AHEAD).collect();
        let fetches = stream::iter(started.into_iter().chain(fetches)).buffered(OUTPUTS_AHEAD);
        let mut fetches = block_on_stream(fetches);
        for (map, is_local) in is_local.iter().enumerate() {
            self.attempt.proceed()?;
            if *is_local {
                self.read_local(map, sink)?;
            } else {
                let fetched = fetches.next().transpose()?.transpose();
                let fetched = fetched.map_err(|error| self.lost(map, error))?.flatten();
                self.read_remote(map, fetched.ok_or_else(|| self.gone(map))?, sink)?;
            }
        }
        Ok(())
    }

    fn read_remote(&self, map: usize, fetched: Fetched, sink: &mut dyn Sink<T>) -> Flow {
        let Fetched { holder, first, rest } = fetched;
        let ([data, _], lost) = (map_blocks(self.shuffle, map), |error| self.lost(map, error));
        let mut later = None;
        if !rest.is_empty() {
            let opened = block_on(open(&self.attempt.engine.blocks, &holder, &data, rest));
            later = Some(opened.map_err(lost)?.ok_or_else(|| self.gone(map))?);
        }
        let chunks = first.into_iter().map(Ok).chain(later.into_iter().flat_map(block_on_stream));
        self.packer.read_undecoded(&data, chunks, sink, lost)
    }

    fn gone(&self, map: usize) -> Stop {
        RddError::ShuffleLost { shuffle: self.shuffle, map }.into()
    }

    fn lost(&self, map: usize, error: StorageError) -> Stop {
        match error {
            StorageError::Decode(_, cause) => {
                RddError::Serialization(type_name::<T>(), cause).into()
            }
            error if error.is_block_lost() => self.gone(map),
            error => error.into(),
        }
    }
}

fn chunks_of(index: &[Entry], reduce: usize) -> impl Iterator<Item = usize> {
    let first = index.partition_point(|entry| (entry.0 as usize) < reduce);
    let ours = index[first..].iter().take_while(move |entry| entry.0 as usize == reduce);
    ours.map(|entry| entry.1 as usize)
}

/// Two runs of a map task may cut their chunks differently, so both blocks come from one node.
async fn fetch_start(
    blocks: &BlockManager,
    holder: &BlockManagerId,
    [data, index]: [BlockId; 2],
    reduce: usize,
) -> Result<Option<Fetched>, StorageError> {
    let index =
        blocks.get_remote(BlockPart::whole(index), Packer::<Entry>::standard(), Some(holder));
    let Some(mut index) = index.await? else { return Ok(None) };
    let entries: Vec<_> = (&mut index).try_collect().await?;
    let Some(Ok(entries)) = entries.into_iter().next().map(Records::<Entry>::of) else {
        return Ok(None);
    };
    let mut wanted: Vec<_> = chunks_of(&entries.records, reduce).collect();
    let rest = wanted.split_off(wanted.len().min(CHUNKS_AHEAD));
    let mut fetched = Fetched { holder: index.holder().clone(), first: Vec::new(), rest };
    if !wanted.is_empty() {
        let Some(chunks) = open(blocks, &fetched.holder, &data, wanted).await? else {
            return Ok(None);
        };
        fetched.first = chunks.try_collect().await?;
    }
    Ok(Some(fetched))
}

async fn open(
    blocks: &BlockManager,
    holder: &BlockManagerId,
    data: &BlockId,
    chunks: Vec<usize>,
) -> Result<Option<RemoteChunks>, StorageError> {
    let part = BlockPart { id: data.clone(), chunks: Some(chunks), sections: None };
    blocks.get_from(holder, part, Arc::new(Undecoded)).await
}
