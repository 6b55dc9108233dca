use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{BlockManager, StorageLevel};

use crate::support::*;

fn node(memory: u64) -> Node {
    Node::from(BlockManager::builder().memory(memory).unroll_threshold(100))
}

#[test]
fn a_reservation_starts_at_the_threshold_grows_by_half_and_ends_exact() {
    let node = node(1000);
    let mut writer = node.writer(&id("a"), MEMORY_ONLY);
    let charged = [10, 90, 20, 60, 20].map(|size| {
        writer.push(chunk(0, size)).unwrap();
        node.memory_used()
    });
    assert_eq!(charged, [100, 100, 180, 180, 300]);
    assert_eq!(writer.finish().unwrap().unwrap().size(), 200);
    assert_eq!(node.memory_used(), 200);
}

#[test]
fn a_block_that_exactly_fits_is_stored_and_evicts_nothing() {
    let node = node(1000);
    node.store(&id("a"), MEMORY_ONLY, &[100]);
    assert!(node.store(&id("b"), MEMORY_ONLY, &[300; 3]));
    assert_eq!(node.memory_used(), 1000);
}

#[test]
fn writers_share_the_budget_and_a_refusal_charges_nothing() {
    let node = node(300);
    let mut first = node.writer(&id("a"), MEMORY_ONLY);
    let mut second = node.writer(&id("b"), MEMORY_ONLY);
    assert!(first.push(chunk(0, 100)).unwrap());
    assert!(!second.push(chunk(0, 201)).unwrap());
    assert_eq!(node.memory_used(), 100);
    drop(first);
    node.assert_empty();
}

#[test]
fn a_refused_block_gives_back_every_chunk_in_order_and_frees_each() {
    for level in [MEMORY_ONLY, StorageLevel::MEMORY_ONLY_SER] {
        let node = node(250);
        let mut writer = node.writer(&id("a"), level);
        assert_eq!([0, 1, 2].map(|tag| writer.push(chunk(tag, 100)).unwrap()), [true, true, false]);
        let chunks = writer.into_chunks().unwrap();
        let taken: Vec<_> = chunks.map(|chunk| (tag(chunk.unwrap()), node.memory_used())).collect();
        assert_eq!(taken, [(0, 200), (1, 100), (2, 0)]);
    }
}

#[test]
fn a_refusal_releases_the_lock_and_a_drop_frees_the_chunks() {
    let (node, a) = (node(150), id("a"));
    let mut writer = node.writer(&a, MEMORY_ONLY);
    writer.push(chunk(0, 100)).unwrap();
    let other = waiting(node.get(&a));
    assert!(!writer.push(chunk(1, 100)).unwrap());
    assert!(now(other).unwrap().is_none());
    drop(writer);
    node.assert_empty();
}

#[test]
fn a_block_larger_than_memory_streams_to_disk() {
    let node = node(250);
    let mut writer = node.writer(&id("a"), MEMORY_AND_DISK);
    let mut pushed = Vec::new();
    for tag in 0..50 {
        let chunk = chunk(tag, 100);
        pushed.push(Arc::downgrade(&chunk));
        assert!(writer.push(chunk).unwrap());
        let alive = pushed.iter().filter(|chunk| chunk.strong_count() > 0).count();
        assert!(alive as u64 * 100 <= node.memory_used());
    }
    assert_eq!(node.memory_used(), 0);
    assert_eq!(tags(&writer.finish().unwrap().unwrap()), Vec::from_iter(0..50));
}

#[test]
fn a_serialized_block_does_not_keep_a_larger_buffer_alive() {
    let node = node(1000);
    let buffer = Bytes::from(vec![0; 10_000]);
    let chunk = Arc::new(Columns(vec![Some(buffer.slice(..10))]));
    node.put(id("a"), StorageLevel::MEMORY_ONLY_SER, codec(), &[chunk]).unwrap();
    assert_eq!(node.memory_used(), 10);
    assert!(buffer.is_unique());
}

#[test]
fn a_writers_room_to_grow_goes_to_whoever_is_short() {
    let node = node(1000);
    let mut first = node.writer(&rdd(1, 0), MEMORY_ONLY);
    assert!(first.push(chunk(0, 500)).unwrap());
    assert_eq!(node.memory_used(), 750);
    let memory = node.execution_memory();
    assert!(memory.try_acquire(300, 1000));
    assert!(node.store(&rdd(1, 1), MEMORY_ONLY, &[150]));
    assert!(first.push(chunk(1, 50)).unwrap());
    assert!(!first.push(chunk(2, 1)).unwrap());
    drop((first, memory));
    assert_eq!((node.memory_used(), node.free_memory()), (150, 850));
}
