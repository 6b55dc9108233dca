//! Awkward block ids, bytes and chunks.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{BlockCodec, BlockId, BoxError, Chunk, NodeInfo, StorageLevel};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::pick;

/// The id of a block of any common kind, from few enough that ids often repeat or nearly do.
pub fn block_id(rng: &mut TestRng) -> BlockId {
    let (owner, part) = (pick(rng, &[1, 11, u32::MAX]), pick(rng, &[0, 1, 11]));
    let text = pick(rng, &["", "a", "a b", "a/b", "é"]).to_owned();
    match rng.random_range(0..9) {
        0 => BlockId::Shuffle { shuffle: owner, map: part.into(), reduce: 0 },
        1 => BlockId::ShuffleData { shuffle: owner, map: part.into(), reduce: 0 },
        2 => BlockId::broadcast_piece(owner.into(), part),
        3 => BlockId::Stream { stream: owner, unique: part.into() },
        4 => BlockId::Test(text),
        _ => BlockId::Rdd { rdd: owner, partition: part },
    }
}

/// Any level that can store a block.
pub fn level(rng: &mut TestRng) -> StorageLevel {
    let named = StorageLevel::NAMED.map(|(_, level)| level);
    pick(rng, &Vec::from_iter(named.into_iter().filter(StorageLevel::is_valid)))
}

/// Up to `most` bytes: often none, a few or all, and sometimes compressible.
pub fn bytes(rng: &mut TestRng, most: usize) -> Bytes {
    let some = rng.random_range(0..=most);
    let mut bytes = vec![0; pick(rng, &[0, some % 9, some, some, most])];
    let noise = pick(rng, &[1, 1, 1, 50]);
    let len = bytes.len();
    rng.fill(&mut bytes[..len / noise]);
    bytes.into()
}

/// Up to three chunks of up to three sections, each of up to `most` bytes.
pub fn content(rng: &mut TestRng, most: usize) -> Vec<Sections> {
    (0..rng.random_range(0..=3)).map(|_| Sections::random(rng, most)).collect()
}

/// The chunks as a block manager takes them.
pub(crate) fn chunks(content: &[Sections]) -> Vec<Arc<dyn Chunk>> {
    content.iter().map(|chunk| Arc::new(chunk.clone()) as _).collect()
}

/// A chunk that is its own sections, so it has the same size as a value and as bytes.
#[derive(Clone, PartialEq, Eq)]
pub struct Sections(pub Vec<Bytes>);

impl Sections {
    /// Up to three sections, each of up to `most` bytes.
    pub fn random(rng: &mut TestRng, most: usize) -> Self {
        Self((0..rng.random_range(0..=3)).map(|_| bytes(rng, most)).collect())
    }
}

impl Chunk for Sections {
    fn memory_size(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }
}

/// Shows each section's length and start, since whole ones would bury a failure's message.
impl fmt::Debug for Sections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let starts = self.0.iter().map(|bytes| (bytes.len(), bytes.slice(..bytes.len().min(4))));
        f.debug_list().entries(starts).finish()
    }
}

/// The codec of [`Sections`]. A section that was not asked for comes back empty.
#[derive(Debug)]
pub struct SectionCodec;

impl BlockCodec for SectionCodec {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        Ok(chunk.downcast_ref::<Sections>().ok_or("not a chunk of sections")?.0.clone())
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Ok(Arc::new(Sections(sections.into_iter().map(Option::unwrap_or_default).collect())))
    }
}

/// A copy that starts at an odd address, as bytes from a file or a socket may.
pub(crate) fn misaligned(bytes: &[u8]) -> Bytes {
    Bytes::from([&[0], bytes].concat()).slice(1..)
}

/// An executor on one of a few hosts, which lie in two racks or in none that is known.
pub(crate) fn node_info(rng: &mut TestRng) -> NodeInfo {
    let places = [("a", Some("1")), ("b", Some("1")), ("c", Some("2")), ("d", None), ("e", None)];
    let (host, rack) = pick(rng, &places);
    NodeInfo { host: host.into(), rack: rack.map(Into::into), ..NodeInfo::default() }
}
