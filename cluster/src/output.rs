//! What a task gives: chunks that have one section of bytes for each of their readers.

use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{
    BlockCodec, BlockId, BlockManager, BlockPart, BlockSource, BlockWriter, BoxError, Chunk,
    Creation, StorageError, StorageLevel,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use crate::protocol::Location;

/// A chunk is written when it has about this many bytes.
pub(crate) const CHUNK_BYTES: usize = 4 << 20;

type Result<T> = std::result::Result<T, StorageError>;

pub(crate) type Sections = BoxStream<'static, Result<Bytes>>;

/// Gathers a task's output. One of a chunk or less stays in memory while that is free. More goes to
/// disk, because a block in memory could not make room for the operators that are reading it.
pub(crate) struct OutputWriter {
    blocks: Arc<BlockManager>,
    id: BlockId,
    size: usize,
    kept: Vec<RawChunk>,
    file: Option<BlockWriter>,
}

impl OutputWriter {
    pub fn new(blocks: Arc<BlockManager>, id: BlockId) -> Self {
        Self { blocks, id, size: 0, kept: Vec::new(), file: None }
    }

    pub async fn push(&mut self, sections: Vec<Bytes>) -> Result<()> {
        self.size += sections.iter().map(Bytes::len).sum::<usize>();
        self.kept.push(RawChunk(sections));
        if self.size > CHUNK_BYTES {
            self.file = Some(self.write(StorageLevel::DISK_ONLY).await?);
        }
        Ok(())
    }

    /// The sections so far in place of a block, if they have at most `most` bytes.
    pub fn take_if_within(&mut self, most: usize) -> Option<Vec<Bytes>> {
        (self.size <= most).then(|| self.kept.drain(..).flat_map(|chunk| chunk.0).collect())
    }

    pub async fn finish(mut self) -> Result<()> {
        self.write(StorageLevel::MEMORY_AND_DISK).await?.finish().map(drop)
    }

    /// Writes the chunks that were kept. `level` is for a block that has not been begun.
    async fn write(&mut self, level: StorageLevel) -> Result<BlockWriter> {
        let mut writer = match self.file.take() {
            Some(writer) => writer,
            // Its readers are told where it is, so the master need not know.
            None => {
                match self.blocks.create_unreported(self.id.clone(), level, Arc::new(Raw)).await? {
                    Creation::New(writer) => writer,
                    Creation::Exists(_) => return Err(StorageError::Abandoned(self.id.clone())),
                }
            }
        };
        for chunk in self.kept.drain(..) {
            writer.push(Arc::new(chunk))?;
        }
        Ok(writer)
    }
}

/// One reader's section of each chunk of a block, on this node or another.
pub(crate) async fn read(
    blocks: &BlockManager,
    from: Location,
    section: usize,
) -> Result<Sections> {
    let Location { node, block } = from;
    let gone = || StorageError::Read(block.clone(), std::io::ErrorKind::NotFound.into());
    let chunks = if node == *blocks.id() {
        let reader = blocks.get(&block).await?.ok_or_else(gone)?;
        let source = reader.source();
        let chunks = (0..reader.len()).map(move |at| reader.chunk_sections(at, &[section]));
        match source {
            // Its lock goes now, so that it can be evicted.
            BlockSource::Memory => stream::iter(chunks.collect::<Vec<_>>()).boxed(),
            _ => stream::iter(chunks).boxed(),
        }
    } else {
        let part = BlockPart { sections: Some(vec![section]), ..BlockPart::whole(block.clone()) };
        blocks.get_from(&node, part, Arc::new(Raw)).await?.ok_or_else(gone)?.boxed()
    };
    let pick = move |chunk: Result<Arc<dyn Chunk>>| {
        let bytes = chunk?.downcast_ref().and_then(|RawChunk(all)| all.get(section).cloned());
        bytes.ok_or_else(|| StorageError::NoSuchSection(block.clone(), section))
    };
    Ok(chunks.map(pick).boxed())
}

/// A task's result on the driver, where the loss of an executor cannot touch it.
pub(crate) enum Output {
    Inline(Vec<Bytes>),
    Stored(Arc<OwnedBlock>),
}

impl Output {
    /// Copies an executor's `taskresult` block.
    pub async fn fetch(blocks: &Arc<BlockManager>, from: Location) -> Result<Self> {
        let block = OwnedBlock::new(blocks, from.block.clone());
        let mut copy = block.writer();
        let mut sections = read(blocks, from, 0).await?;
        while let Some(section) = sections.try_next().await? {
            copy.push(vec![section]).await?;
        }
        copy.finish().await?;
        Ok(Self::Stored(Arc::new(block)))
    }

    pub fn read(&self) -> Sections {
        match self {
            Self::Inline(sections) => stream::iter(sections.clone()).map(Ok).boxed(),
            Self::Stored(block) => {
                let block = block.clone();
                let open = async move { read(&block.blocks, block.location(), 0).await };
                open.try_flatten_stream().boxed()
            }
        }
    }
}

/// A block of this node's that goes when this does.
pub(crate) struct OwnedBlock {
    blocks: Arc<BlockManager>,
    id: BlockId,
}

impl OwnedBlock {
    pub fn new(blocks: &Arc<BlockManager>, id: BlockId) -> Self {
        Self { blocks: blocks.clone(), id }
    }

    pub fn writer(&self) -> OutputWriter {
        OutputWriter::new(self.blocks.clone(), self.id.clone())
    }

    pub fn location(&self) -> Location {
        Location { node: self.blocks.id().clone(), block: self.id.clone() }
    }
}

impl Drop for OwnedBlock {
    fn drop(&mut self) {
        self.blocks.discard_block(&self.id);
    }
}

/// A section that was not asked for is empty.
struct RawChunk(Vec<Bytes>);

impl Chunk for RawChunk {
    fn memory_size(&self) -> usize {
        self.0.iter().map(|section| size_of::<Bytes>() + section.len()).sum()
    }
}

struct Raw;

impl BlockCodec for Raw {
    fn encode(&self, chunk: &dyn Chunk) -> std::result::Result<Vec<Bytes>, BoxError> {
        Ok(chunk.downcast_ref::<RawChunk>().ok_or("the chunk is no task's output")?.0.clone())
    }

    fn decode(
        &self,
        sections: Vec<Option<Bytes>>,
    ) -> std::result::Result<Arc<dyn Chunk>, BoxError> {
        Ok(Arc::new(RawChunk(sections.into_iter().map(Option::unwrap_or_default).collect())))
    }
}
