use std::sync::atomic::Ordering::SeqCst;

use charcloth_storage_core::{BlockManager, BlockSource, StorageLevel};

use crate::support::*;

/// A budget of 100 bytes, with 30 in each of `a`, `b` and `c`.
fn full_node(level: StorageLevel) -> Node {
    let node = Node::new(100);
    for name in ["a", "b", "c"] {
        assert!(node.store(&id(name), level, &[30]));
    }
    node
}

#[test]
fn a_computation_takes_free_memory_before_it_evicts() {
    let node = full_node(MEMORY_AND_DISK);
    let memory = node.execution_memory();
    assert!(memory.try_acquire(10, 0));
    assert_eq!(node.places(["a", "b", "c"]), ["memory"; 3]);
    assert!(memory.try_acquire(31, 0));
    assert_eq!(node.places(["a", "b", "c"]), ["disk", "disk", "memory"]);
    assert_eq!((memory.held(), memory.held_by_blocks(), node.memory_used()), (41, 30, 30));
}

#[test]
fn a_computation_may_have_all_but_the_protected_bytes() {
    let node = full_node(MEMORY_ONLY);
    let memory = node.execution_memory();
    assert!(!memory.try_acquire(51, 50));
    assert_eq!(node.places(["a", "b", "c"]), ["memory"; 3]);
    assert!(memory.try_acquire(50, 50));
}

#[test]
fn a_computation_evicts_no_locked_or_off_heap_block() {
    let node = Node::from(BlockManager::builder().memory(100).off_heap_memory(100));
    node.store(&id("off heap"), StorageLevel::OFF_HEAP, &[30]);
    node.store(&id("locked"), MEMORY_ONLY, &[30]);
    node.store(&id("other"), MEMORY_ONLY, &[30]);
    let _pinned = node.reader(&id("locked"));
    let memory = node.execution_memory();
    assert!(!memory.try_acquire(71, 0) && !memory.try_acquire(u64::MAX, 0));
    assert_eq!(node.place(&id("other")), "memory");
    assert!(memory.try_acquire(70, 0));
    assert_eq!(node.places(["off heap", "locked", "other"]), ["memory", "memory", "nowhere"]);
}

#[test]
fn blocks_get_a_computations_memory_only_once_it_is_given_back() {
    let node = Node::new(100);
    let memory = node.execution_memory();
    memory.acquire(150, 0);
    assert!(!node.store(&id("a"), MEMORY_ONLY, &[1]));
    memory.release(70);
    assert!(!node.store(&id("a"), MEMORY_ONLY, &[21]));
    assert!(node.store(&id("a"), MEMORY_ONLY, &[20]));
    drop(memory);
    assert!(node.store(&id("b"), MEMORY_ONLY, &[100]));
}

#[test]
fn a_broken_disk_refuses_the_computation_and_keeps_the_block() {
    let node = full_node(MEMORY_AND_DISK);
    node.probe.fail_writes.store(true, SeqCst);
    let memory = node.execution_memory();
    assert!(!memory.try_acquire(20, 0));
    assert_eq!((node.place(&id("a")), memory.held()), ("memory", 0));
}

#[test]
fn an_unlocked_reader_follows_its_block_to_disk() {
    for level in [MEMORY_AND_DISK, StorageLevel::MEMORY_AND_DISK_SER] {
        let node = Node::new(100);
        node.store(&id("a"), level, &[30, 30]);
        let reader = node.reader(&id("a")).unlocked();
        assert_eq!((tags(&reader), reader.source()), (vec![0, 1], BlockSource::Memory));
        assert!(node.execution_memory().try_acquire(100, 0));
        assert_eq!((tags(&reader), reader.source()), (vec![0, 1], BlockSource::Disk));
    }
}

#[test]
fn an_unlocked_reader_finds_a_dropped_block_lost_and_spares_its_successor() {
    let node = Node::new(100);
    node.store(&id("a"), MEMORY_ONLY, &[30, 30]);
    let reader = node.reader(&id("a")).unlocked();
    assert!(node.execution_memory().try_acquire(100, 0));
    node.store(&id("a"), MEMORY_ONLY, &[30, 30]);
    assert!(reader.chunk(1).is_err_and(|error| error.is_block_lost()));
    drop(reader);
    assert_eq!(node.place(&id("a")), "memory");
}
