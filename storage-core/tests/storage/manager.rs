use std::cell::Cell;
use std::sync::Arc;

use charcloth_storage_core::*;

use crate::support::*;

/// Gets block `a`, or computes it as five chunks of 40 bytes.
async fn get_or_compute(
    node: &Node,
    level: StorageLevel,
    runs: &Cell<u32>,
) -> impl Iterator<Item = u8> {
    let compute = || {
        runs.set(runs.get() + 1);
        (0..5).map(|tag| Ok::<_, StorageError>(chunk(tag, 40)))
    };
    let chunks = node.get_or_compute(id("a"), level, codec(), compute).await.unwrap();
    chunks.map(|chunk| tag(chunk.unwrap()))
}

#[test]
fn a_lookup_gives_the_size_and_the_source() {
    let node = Node::new(100);
    node.store(&id("a"), MEMORY_ONLY, &[10, 20]);
    node.store(&id("b"), DISK_ONLY, &[10, 20]);
    let [a, b] = ["a", "b"].map(|name| node.reader(&id(name)));
    assert_eq!((a.source(), a.size(), a.len()), (BlockSource::Memory, 30, 2));
    let file_size = node.files()[0].metadata().unwrap().len();
    assert_eq!((b.source(), b.size(), b.len()), (BlockSource::Disk, file_size, 2));
    assert!(now(node.get(&id("c"))).unwrap().is_none());
}

#[test]
fn deserialized_memory_lends_the_very_chunk_that_was_stored() {
    let node = Node::new(100);
    let chunks = [chunk(0, 10)];
    node.put(id("a"), MEMORY_ONLY, codec(), &chunks).unwrap();
    let reader = node.reader(&id("a"));
    assert!(Arc::ptr_eq(&reader.chunk(0).unwrap(), &chunks[0]));
    assert!(Arc::ptr_eq(&reader.chunk_sections(0, &[]).unwrap(), &chunks[0]));
}

#[test]
fn a_stored_block_is_computed_once() {
    for (memory, level) in [(1000, MEMORY_ONLY), (100, MEMORY_AND_DISK)] {
        let (node, runs) = (Node::new(memory), Cell::new(0));
        for _ in 0..2 {
            assert!(now(get_or_compute(&node, level, &runs)).eq(0..5));
        }
        assert_eq!(runs.get(), 1);
    }
}

#[test]
fn tasks_that_ask_together_share_one_computation() {
    let (node, runs) = (Node::new(100), Cell::new(0));
    let mut writer = node.writer(&id("a"), MEMORY_ONLY);
    let other = waiting(get_or_compute(&node, MEMORY_ONLY, &runs));
    writer.push(chunk(9, 10)).unwrap();
    writer.finish().unwrap();
    assert!(now(other).eq([9]));
    assert_eq!(runs.get(), 0);
}

#[test]
fn a_block_that_fits_nowhere_still_reaches_the_caller_whole() {
    let node = Node::new(100);
    assert!(now(get_or_compute(&node, MEMORY_ONLY, &Cell::new(0))).eq(0..5));
    node.assert_empty();
}

#[test]
fn a_failed_computation_gives_its_error_and_leaves_nothing() {
    let node = Node::new(100);
    let compute = || [Ok(chunk(0, 10)), Err(BoxError::from("bad row"))];
    let outcome = now(node.get_or_compute(id("a"), DISK_ONLY, codec(), compute));
    assert_eq!(outcome.err().unwrap().to_string(), "bad row");
    node.assert_empty();
}

#[test]
fn a_read_keeps_its_lock_until_the_last_chunk() {
    let (node, a, runs) = (Node::new(1000), id("a"), Cell::new(0));
    let mut chunks = now(get_or_compute(&node, MEMORY_ONLY, &runs));
    assert_eq!(chunks.nth(3), Some(3));
    let removal = waiting(node.remove_block(&a));
    assert_eq!(chunks.next(), Some(4));
    now(removal);
    node.assert_empty();
}

#[test]
fn putting_an_existing_block_keeps_the_old_content() {
    let node = Node::new(100);
    for tag in [1, 2] {
        assert!(node.put(id("a"), MEMORY_ONLY, codec(), &[chunk(tag, 10)]).unwrap());
    }
    assert_eq!(tags(&node.reader(&id("a"))), [1]);
}

#[test]
fn a_level_with_two_copies_and_no_peers_stores_one() {
    let node = Node::new(100);
    assert!(node.store(&id("a"), StorageLevel::MEMORY_ONLY_2, &[10]));
    assert_eq!(now(node.master().locations(&id("a"))).unwrap(), [node.id().clone()]);
}

#[test]
fn status_says_where_a_block_is_now() {
    let node = Node::new(100);
    let in_memory = Some(BlockStatus { level: MEMORY_ONLY, memory_size: 60, disk_size: 0 });
    node.store(&id("a"), MEMORY_AND_DISK, &[60]);
    assert_eq!(node.status(&id("a")), in_memory);

    node.store(&id("b"), MEMORY_AND_DISK, &[60]);
    let disk_size = node.files()[0].metadata().unwrap().len();
    assert_eq!(
        node.status(&id("a")),
        Some(BlockStatus { level: DISK_ONLY, memory_size: 0, disk_size })
    );
    assert_eq!(node.status(&id("b")), in_memory);
}

#[test]
fn removal_waits_for_readers_then_clears_memory_disk_and_master() {
    let (node, a) = (Node::new(100), id("a"));
    node.store(&a, MEMORY_AND_DISK, &[60]);
    node.store(&id("b"), MEMORY_ONLY, &[60]);
    let reader = node.reader(&a);
    assert_eq!(node.places(["a", "b"]), ["both", "nowhere"]);

    let removal = waiting(node.remove_block(&a));
    assert_eq!(tags(&reader), [0]);
    drop(reader);
    now(removal);
    node.assert_empty();
}

#[test]
fn removing_an_unknown_block_does_nothing() {
    let node = Node::new(100);
    node.store(&id("a"), MEMORY_ONLY, &[10]);
    now(node.remove_block(&id("b")));
    assert_eq!(node.places(["a"]), ["memory"]);
}

#[test]
fn a_discard_frees_unlocked_blocks_now_and_the_others_with_their_last_guard() {
    let node = Node::new(100);
    node.store(&rdd(1, 0), MEMORY_ONLY, &[10]);
    node.store(&rdd(1, 1), MEMORY_ONLY, &[20]);
    let [first, last] = [(); 2].map(|()| node.reader(&rdd(1, 1)));
    let mut writer = node.writer(&rdd(1, 2), DISK_ONLY);

    node.discard_rdd(1);
    drop(first);
    assert_eq!(node.memory_used(), 20);
    assert_eq!(tags(&last), [0]);
    drop(last);
    writer.push(chunk(7, 10)).unwrap();
    assert_eq!(tags(&writer.finish().unwrap().unwrap()), [7]);
    node.assert_empty();
}
