//! Get-or-compute over iterators.

use std::mem;
use std::sync::Arc;

use crate::{
    BlockCodec, BlockId, BlockManager, BlockReader, Chunk, Creation, StorageError, StorageLevel,
    UnstoredChunks,
};

impl BlockManager {
    /// The block's chunks, from `compute` only if no copy can be opened.
    ///
    /// Tasks that ask at the same time share one computation, if it can be stored. If it cannot,
    /// the caller still gets every chunk. `compute` runs on the caller's thread.
    pub async fn get_or_compute<I, E>(
        &self,
        id: BlockId,
        level: StorageLevel,
        codec: Arc<dyn BlockCodec>,
        compute: impl FnOnce() -> I,
    ) -> Result<BlockChunks<I::IntoIter>, E>
    where
        I: IntoIterator<Item = Result<Arc<dyn Chunk>, E>>,
        E: From<StorageError>,
    {
        let mut writer = match self.create(id.clone(), level, codec).await? {
            Creation::Exists(reader) => return Ok(BlockChunks(State::Stored(reader, 0))),
            Creation::New(writer) => writer,
        };
        let mut chunks = compute().into_iter();
        while let Some(chunk) = chunks.next() {
            if !writer.push(chunk?)? {
                let unstored = writer.into_chunks();
                return Ok(BlockChunks(
                    unstored.map_or(State::Done, |start| State::Unstored(start, chunks)),
                ));
            }
        }
        let stored = writer.finish()?.inspect(BlockReader::mark_recomputable);
        self.replicate(&id).await;
        Ok(BlockChunks(stored.map_or(State::Done, |reader| State::Stored(reader, 0))))
    }
}

/// A block's chunks in order. Its lock or memory is freed with the last chunk, or the first error.
pub struct BlockChunks<I>(State<I>);

enum State<I> {
    /// The block, and the index of the next chunk.
    Stored(BlockReader, usize),
    /// What was unrolled, then the rest of the computation.
    Unstored(UnstoredChunks, I),
    Done,
}

impl<I, E> Iterator for BlockChunks<I>
where
    I: Iterator<Item = Result<Arc<dyn Chunk>, E>>,
    E: From<StorageError>,
{
    type Item = I::Item;

    fn next(&mut self) -> Option<Self::Item> {
        match mem::replace(&mut self.0, State::Done) {
            State::Stored(reader, index) if index < reader.len() => {
                let chunk = reader.chunk(index).map_err(E::from);
                if chunk.is_ok() && index + 1 < reader.len() {
                    self.0 = State::Stored(reader, index + 1);
                }
                Some(chunk)
            }
            State::Unstored(mut start, mut rest) => {
                let unrolled = start.next().map(|chunk| chunk.map_err(E::from));
                let chunk = unrolled.or_else(|| rest.next())?;
                if chunk.is_ok() {
                    self.0 = State::Unstored(start, rest);
                }
                Some(chunk)
            }
            State::Stored(..) | State::Done => None,
        }
    }
}
