//! The table at the end of a stored block, which says where each section is.
//!
//! It is a run of little-endian 64-bit words. For each chunk: the number of its sections, then
//! each section's length and checksum. Sections lie back to back, so offsets follow from lengths.
//! A section that repeats the one at its place in the chunk before is the one word [`REPEAT`].

use std::ops::Range;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

const REPEAT: u64 = u64::MAX;

/// Where some bytes are, and what they must hash to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Extent {
    pub(super) range: Range<u64>,
    pub(super) checksum: u64,
}

impl Extent {
    pub(super) fn of(bytes: &[u8], start: u64) -> Self {
        Self { range: start..start + bytes.len() as u64, checksum: XxHash3_64::oneshot(bytes) }
    }

    pub(super) fn matches(&self, bytes: &[u8]) -> bool {
        XxHash3_64::oneshot(bytes) == self.checksum
    }
}

#[derive(Default)]
pub(super) struct Index {
    pub(super) chunks: Vec<Vec<Extent>>,
}

impl Index {
    /// Whether the next chunk has the same bytes for this section.
    pub(super) fn is_repeated(&self, chunk: usize, place: usize) -> bool {
        let extent = |chunk: usize| self.chunks.get(chunk)?.get(place);
        extent(chunk + 1).is_some_and(|next| !next.range.is_empty() && extent(chunk) == Some(next))
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let (mut words, mut end) = (Vec::new(), 0);
        for sections in &self.chunks {
            words.push(sections.len() as u64);
            for Extent { range, checksum } in sections {
                if range.start < end {
                    words.push(REPEAT);
                } else {
                    words.extend([range.end - range.start, *checksum]);
                    end = range.end;
                }
            }
        }
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else {
            return None;
        };
        let mut words = words.iter().copied().map(u64::from_le_bytes);
        let mut chunks = Vec::<Vec<Extent>>::new();
        let mut end = 0u64;
        while let Some(count) = words.next() {
            let sections = (0..count as usize).map(|place| {
                let (start, length) = (end, words.next()?);
                if length == REPEAT {
                    return chunks.last()?.get(place).filter(|old| !old.range.is_empty()).cloned();
                }
                end = start.checked_add(length)?;
                Some(Extent { range: start..end, checksum: words.next()? })
            });
            let sections = sections.collect::<Option<_>>()?;
            chunks.push(sections);
        }
        Some(Self { chunks })
    }
}

/// A checksum keeps damaged files from the decoder, so it is tried directly.
#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::Index;

    proptest! {
        #[test]
        fn any_bytes_are_refused_or_are_an_indexs_only_encoding(
            words in vec(prop_oneof![6 => 0..3u64, 1 => any::<u64>(), 1 => Just(u64::MAX)], 0..12),
            tail in prop_oneof![4 => Just(Vec::new()), 1 => vec(any::<u8>(), 0..20)],
        ) {
            let bytes = Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes).chain(tail));
            if let Some(index) = Index::decode(&bytes) {
                prop_assert_eq!(index.encode(), bytes);
            }
        }
    }
}
