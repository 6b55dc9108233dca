use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;
use charcloth_storage_core::{BlockCodec, BlockSource, BoxError, Chunk, StorageLevel};

use crate::support::*;

/// `a` is on disk, and `b` has the only room for either.
fn crowded_node(level: StorageLevel) -> Node {
    let node = Node::new(1000);
    node.store(&id("a"), level, &[300, 300]);
    node.store(&id("b"), level, &[300, 300]);
    assert_eq!(node.places(["a", "b"]), ["disk", "memory"]);
    node
}

#[test]
fn a_block_read_from_disk_moves_back_to_memory_and_keeps_its_file() {
    for level in [MEMORY_AND_DISK, StorageLevel::MEMORY_AND_DISK_SER] {
        let node = crowded_node(level);
        assert_eq!(node.reader(&id("a")).source(), BlockSource::Disk);
        assert_eq!(node.places(["a", "b"]), ["both", "disk"]);
        let reader = node.reader(&id("a"));
        assert_eq!((reader.source(), reader.size()), (BlockSource::Memory, 600));
        assert_eq!(tags(&reader), [0, 1]);
    }
}

#[test]
fn a_disk_only_block_never_enters_memory() {
    let node = Node::new(1000);
    node.store(&id("a"), DISK_ONLY, &[10]);
    let reader = node.reader(&id("a"));
    assert_eq!((tags(&reader), node.memory_used()), (vec![0], 0));
}

#[test]
fn a_block_that_cannot_fit_is_not_loaded() {
    let node = crowded_node(MEMORY_AND_DISK);
    let _pinned = node.reader(&id("b"));
    let before = node.probe.bytes_read.load(SeqCst);
    let reader = node.reader(&id("a"));
    assert!(node.probe.bytes_read.load(SeqCst) - before < 300);
    assert_eq!(node.places(["a", "b"]), ["disk", "memory"]);
    assert_eq!(tags(&reader), [0, 1]);
}

#[test]
fn blocks_read_in_turn_stop_displacing_each_other() {
    let node = crowded_node(MEMORY_AND_DISK);
    let round = || ["a", "b"].map(|name| node.reader(&id(name)).source());
    round();
    for _ in 0..3 {
        assert_eq!(round(), [BlockSource::Disk, BlockSource::Memory]);
    }
}

#[test]
fn a_block_in_more_demand_displaces_an_idle_one() {
    let node = crowded_node(MEMORY_AND_DISK);
    for name in ["a", "b", "a", "a"] {
        node.reader(&id(name));
    }
    assert_eq!(node.places(["a", "b"]), ["both", "disk"]);
}

struct Doubling;

impl BlockCodec for Doubling {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        ColumnCodec.encode(chunk)
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        ColumnCodec.decode([sections.clone(), sections].concat())
    }
}

#[test]
fn a_promoted_block_is_charged_what_it_decodes_to() {
    for (size, charged) in [(400, 800), (600, 0)] {
        let node = Node::new(1000);
        node.put(id("a"), MEMORY_AND_DISK, Arc::new(Doubling), &[chunk(0, size)]).unwrap();
        node.store(&id("b"), MEMORY_ONLY, &[1000]);
        now(node.remove_block(&id("b")));
        let _reader = node.reader(&id("a"));
        assert_eq!(node.memory_used(), charged);
    }
}

#[test]
fn a_peek_neither_moves_a_block_nor_helps_the_next_read_to() {
    let node = crowded_node(MEMORY_AND_DISK);
    for name in ["a", "b"] {
        node.reader(&id(name));
    }
    assert_eq!(tags(&now(node.peek(&id("a"), codec())).unwrap().unwrap()), [0, 1]);
    node.reader(&id("a"));
    assert_eq!(node.places(["a", "b"]), ["disk", "both"]);
}
