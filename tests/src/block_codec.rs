//! The conformance suite for [`BlockCodec`].

use std::fmt::Debug;

use bytes::Bytes;
use charcloth_storage_core::{BlockCodec, Chunk};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::blocks::misaligned;
use crate::for_seeds;
use crate::rule::{on_threads, rule};

/// Panics unless `codec` gives back the chunks that `new_chunk` makes. Two chunks are the same if
/// `meaning` gives equal values for them: for a chunk that can be compared, pass `Clone::clone`.
pub fn check<C: Chunk, M: PartialEq + Debug>(
    codec: &dyn BlockCodec,
    new_chunk: impl Fn(&mut TestRng) -> C,
    meaning: impl Fn(&C) -> M + Sync,
) {
    let decode = |sections: &[Bytes], chunk: &C| {
        let decoded = codec.decode(sections.iter().cloned().map(Some).collect()).unwrap();
        let found = decoded.downcast_ref().expect("a chunk of the type that was encoded");
        assert_eq!(meaning(found), meaning(chunk));
        decoded
    };
    let round_trip = |chunk: &C| decode(&codec.encode(chunk).unwrap(), chunk);
    for_seeds(24, |rng| {
        let chunks = [(); 3].map(|()| new_chunk(rng));
        let chunk = &chunks[0];
        let [decoded, ..] =
            rule("a chunk is decoded as it was encoded", || chunks.each_ref().map(round_trip));
        let sections = rule("a decoded chunk can be encoded again", || {
            let sections = codec.encode(&*decoded).unwrap();
            decode(&sections, chunk);
            sections
        });
        rule("chunks can be decoded in any order, and more than once", || {
            let encoded = chunks.each_ref().map(|chunk| codec.encode(chunk).unwrap());
            for index in [1, 0, 2, 0] {
                decode(&encoded[index], &chunks[index]);
            }
        });
        rule("sections may have any alignment", || {
            decode(&Vec::from_iter(sections.iter().map(|bytes| misaligned(bytes))), chunk)
        });
        rule("sections that were not asked for give a chunk or an error", || {
            let some = sections.iter().map(|bytes| rng.random_bool(0.5).then(|| bytes.clone()));
            drop(codec.decode(some.collect()));
        });
        rule("a chunk of an unknown type is an error", || assert!(codec.encode(&Unknown).is_err()));
        rule("several threads may use a codec at once", || {
            on_threads(|thread| round_trip(&chunks[thread % chunks.len()]))
        });
    });
}

struct Unknown;

impl Chunk for Unknown {
    fn memory_size(&self) -> usize {
        0
    }
}
