//! The conformance suite for [`BlockStore`].

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::ops::Range;

use bytes::Bytes;
use charcloth_storage_core::{BlockId, BlockStore};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::blocks::{block_id, bytes};
use crate::rule::{on_threads, rule};
use crate::{for_seeds, pick};

/// Larger than a write buffer is likely to be.
const LARGEST_BLOCK: usize = 70_000;

/// Writes, replaces, reads and removes random blocks in each of several empty stores, and panics
/// unless they behave as a map from ids to bytes.
pub fn check<S: BlockStore>(new_store: impl Fn() -> S) {
    for_seeds(12, |rng| {
        let store = new_store();
        let ids = Vec::from_iter(BTreeSet::from_iter((0..8).map(|_| block_id(rng))));
        let mut model = BTreeMap::new();
        rule("removing an unknown block does nothing", || store.remove(&ids[0]).unwrap());
        for _ in 0..30 {
            let id = pick(rng, &ids);
            match rng.random_range(0..6) {
                0 => rule("a block can be removed, complete or not, and removed again", || {
                    if rng.random_bool(0.5) {
                        store.create(&id).unwrap().write_all(&bytes(rng, LARGEST_BLOCK)).unwrap();
                    }
                    store.remove(&id).unwrap();
                    store.remove(&id).unwrap();
                    model.remove(&id);
                }),
                1 | 2 => model.extend(write_together([id, pick(rng, &ids)].into(), &store, rng)),
                _ => check_block(&store, &id, model.get(&id), rng),
            }
        }
        ids.iter().for_each(|id| check_block(&store, id, model.get(id), rng));
        rule("stopping frees every block, and removing one afterwards does nothing", || {
            store.stop();
            for id in &ids {
                assert!(store.open(id).is_err(), "{id} is still there");
                store.remove(id).unwrap();
            }
        });
    });
}

/// Writes the blocks in turns, a random piece at a time.
fn write_together(
    ids: BTreeSet<BlockId>,
    store: &impl BlockStore,
    rng: &mut TestRng,
) -> BTreeMap<BlockId, Bytes> {
    let blocks = BTreeMap::from_iter(ids.into_iter().map(|id| (id, bytes(rng, LARGEST_BLOCK))));
    rule("a block is complete once its writer is flushed, and replaces any of its name", || {
        let start = |(id, bytes): (_, &Bytes)| (store.create(id).unwrap(), bytes.clone());
        let mut writers: Vec<_> = blocks.iter().map(start).collect();
        while writers.iter().any(|(_, rest)| !rest.is_empty()) {
            for (writer, rest) in &mut writers {
                writer.write_all(&rest.split_to(rng.random_range(0..=rest.len()))).unwrap();
            }
        }
        for ((id, bytes), (writer, _)) in blocks.iter().zip(&mut writers) {
            writer.flush().unwrap();
            let found = store.open(id).unwrap().read(0..bytes.len() as u64).unwrap();
            assert!(found == bytes, "{id} differs");
        }
    });
    blocks
}

fn check_block(store: &impl BlockStore, id: &BlockId, bytes: Option<&Bytes>, rng: &mut TestRng) {
    let Some(bytes) = bytes else {
        return rule("an unknown or removed block cannot be opened", || {
            assert!(store.open(id).is_err(), "{id} was opened");
        });
    };
    let len = bytes.len() as u64;
    let file = rule("a block stays until it is removed", || store.open(id).unwrap());
    let read = |range: &Range<u64>| {
        let found = file.read(range.clone()).unwrap();
        let expected = &bytes[range.start as usize..range.end as usize];
        assert!(found == expected, "bytes {range:?} of the {len} in {id} differ");
    };
    let mut ranges = vec![0..len, 0..0, len..len];
    ranges.extend((0..9).map(|_| {
        let start = rng.random_range(0..=len);
        start..rng.random_range(start..=len)
    }));
    rule("a read gives exactly its range of what was written", || ranges.iter().for_each(read));
    rule("a read past the end fails", || {
        let range = rng.random_range(0..=len)..len + 1;
        assert!(file.read(range.clone()).is_err(), "read {range:?} of the {len} bytes in {id}");
    });
    rule("several threads may read an open block at once", || {
        on_threads(|thread| ranges.iter().skip(thread).for_each(read));
    });
}
