//! The table at the end of a stored block, which says where each section is.
//!
//! It is a run of little-endian 64-bit words. For each chunk: the number of its sections, then
//! each section's length and checksum. Sections lie back to back, so offsets follow from lengths.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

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
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut words = Vec::new();
        for sections in &self.chunks {
            words.push(sections.len() as u64);
            for Extent { range, checksum } in sections {
                words.extend([range.end - range.start, *checksum]);
            }
        }
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else {
            return None;
        };
        let mut words = words.iter().copied().map(u64::from_le_bytes);
        let mut chunks = Vec::new();
        let mut end = 0u64;
        while let Some(count) = words.next() {
            let sections = (0..count).map(|_| {
                let start = end;
                end = start.checked_add(words.next()?)?;
                Some(Extent { range: start..end, checksum: words.next()? })
            });
            chunks.push(sections.collect::<Option<_>>()?);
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
