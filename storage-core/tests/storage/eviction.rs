use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;

use charcloth_storage_core::{BlockId, BlockManager, EvictionPolicy, StorageLevel};

use crate::support::*;

/// Room for two blocks of 40 bytes, taken by `a` and then `b`.
fn full_node(level: StorageLevel) -> Node {
    let node = Node::new(100);
    assert!(node.store(&id("a"), level, &[40]) && node.store(&id("b"), level, &[40]));
    node
}

#[test]
fn the_least_recently_stored_block_goes_first() {
    let node = full_node(MEMORY_ONLY);
    node.store(&id("c"), MEMORY_ONLY, &[40]);
    assert_eq!(node.places(["a", "b", "c"]), ["nowhere", "memory", "memory"]);
}

#[test]
fn reading_counts_as_use_and_asking_for_status_does_not() {
    let node = full_node(MEMORY_ONLY);
    node.reader(&id("a"));
    node.status(&id("b"));
    node.store(&id("c"), MEMORY_ONLY, &[40]);
    assert_eq!(node.places(["a", "b", "c"]), ["memory", "nowhere", "memory"]);
}

#[test]
fn a_locked_block_is_passed_over() {
    let node = full_node(MEMORY_ONLY);
    let _pinned = node.reader(&id("a"));
    node.reader(&id("b"));
    node.store(&id("c"), MEMORY_ONLY, &[40]);
    assert_eq!(node.places(["a", "b", "c"]), ["memory", "nowhere", "memory"]);
}

#[test]
fn a_partition_never_evicts_its_own_rdd() {
    let node = Node::new(100);
    let stored = [0, 1, 2].map(|partition| node.store(&rdd(1, partition), MEMORY_ONLY, &[40]));
    assert_eq!(stored, [true, true, false]);
    assert_eq!(node.place(&rdd(1, 0)), "memory");
    assert!(node.store(&rdd(2, 0), MEMORY_ONLY, &[40]));
}

#[test]
fn a_request_that_cannot_be_covered_evicts_nothing() {
    let node = full_node(MEMORY_ONLY);
    let _pinned = node.reader(&id("b"));
    assert!(!node.store(&id("c"), MEMORY_ONLY, &[70]));
    assert_eq!(tags(&node.reader(&id("a"))), [0]);
    assert_eq!(node.memory_used(), 80);
}

#[test]
fn an_evicted_block_goes_to_disk_if_its_level_allows_and_the_master_is_told() {
    let node = Node::new(100);
    node.store(&id("a"), MEMORY_AND_DISK, &[20, 20]);
    node.store(&id("b"), MEMORY_ONLY, &[40]);
    node.store(&id("c"), MEMORY_ONLY, &[100]);
    assert_eq!(node.places(["a", "b"]), ["disk", "nowhere"]);

    let reported = |name| now(node.master().block_status(&id(name), false)).unwrap();
    assert_eq!(reported("a").get(node.id()).copied(), node.status(&id("a")));
    assert!(reported("b").is_empty());
    assert_eq!(tags(&node.reader(&id("a"))), [0, 1]);
}

#[test]
fn a_block_already_on_disk_is_not_written_again() {
    let node = full_node(MEMORY_AND_DISK);
    node.store(&id("c"), MEMORY_ONLY, &[100]);
    node.reader(&id("a"));
    assert_eq!(node.places(["a"]), ["both"]);

    let written = node.probe.bytes_written.load(SeqCst);
    node.store(&id("d"), MEMORY_ONLY, &[100]);
    assert_eq!(node.places(["a"]), ["disk"]);
    assert_eq!(node.probe.bytes_written.load(SeqCst), written);
}

#[test]
fn a_block_that_can_never_fit_goes_to_disk_without_evicting() {
    let node = full_node(MEMORY_ONLY);
    node.store(&id("c"), MEMORY_AND_DISK, &[10; 11]);
    assert_eq!(node.places(["a", "b", "c"]), ["memory", "memory", "disk"]);
}

#[test]
fn a_block_known_to_be_too_large_evicts_nothing() {
    let node = full_node(MEMORY_ONLY);
    assert!(!node.put(id("c"), MEMORY_ONLY, codec(), &vec![chunk(0, 10); 11]).unwrap());
    assert_eq!(node.places(["a", "b"]), ["memory", "memory"]);
}

#[test]
fn a_block_whose_chunks_foretell_too_large_a_size_evicts_nothing() {
    for (count, expected) in [(11, ["memory", "nowhere"]), (10, ["nowhere", "memory"])] {
        let node = Node::new(1000);
        node.store(&id("old"), MEMORY_ONLY, &[500]);
        let mut writer = node.writer(&id("new"), MEMORY_ONLY);
        writer.expect_chunks(count);
        for _ in 0..count {
            writer.push(chunk(0, 100)).unwrap();
        }
        writer.finish().unwrap();
        assert_eq!(node.places(["old", "new"]), expected);
    }
}

#[test]
fn a_large_first_chunk_foretells_nothing() {
    let node = Node::new(1000);
    node.store(&id("old"), MEMORY_ONLY, &[1000]);
    let mut writer = node.writer(&id("new"), MEMORY_ONLY);
    writer.expect_chunks(50);
    assert!([60].into_iter().chain([10; 49]).all(|size| writer.push(chunk(0, size)).unwrap()));
}

#[test]
fn a_partition_that_outgrew_the_budget_evicts_nothing_the_next_time() {
    let node = Node::new(100);
    assert!(!node.store(&rdd(1, 0), MEMORY_ONLY, &[10; 11]));
    node.store(&id("a"), MEMORY_ONLY, &[40]);
    assert!(!node.store(&rdd(1, 0), MEMORY_ONLY, &[10; 11]));
    assert_eq!(node.places(["a"]), ["memory"]);
}

#[test]
fn a_failed_eviction_releases_its_locks_and_loses_nothing() {
    let node = full_node(MEMORY_AND_DISK);
    node.probe.fail_writes.store(true, SeqCst);
    assert!(!node.store(&id("c"), MEMORY_ONLY, &[100]));
    for name in ["a", "b"] {
        assert_eq!(tags(&node.reader(&id(name))), [0]);
    }
    assert!(node.files().is_empty());
}

#[test]
fn off_heap_is_a_separate_budget_that_evicts_only_its_own_blocks() {
    let node = Node::from(BlockManager::builder().memory(100).off_heap_memory(50));
    node.store(&id("heap"), MEMORY_ONLY, &[100]);
    node.store(&id("a"), StorageLevel::OFF_HEAP, &[40]);
    node.store(&id("b"), StorageLevel::OFF_HEAP, &[40]);
    assert_eq!(node.places(["heap", "a", "b"]), ["memory", "disk", "memory"]);

    node.reader(&id("heap"));
    node.store(&id("c"), MEMORY_ONLY, &[10]);
    assert_eq!(node.places(["heap", "b"]), ["nowhere", "memory"]);
    assert_eq!((node.memory_used(), node.max_memory()), (50, 150));
}

#[derive(Default)]
struct LastNameFirst(BTreeSet<BlockId>);

impl EvictionPolicy for LastNameFirst {
    fn stored(&mut self, id: &BlockId, _size: u64) {
        self.0.insert(id.clone());
    }

    fn used(&mut self, id: &BlockId) {
        assert!(self.0.contains(id));
    }

    fn removed(&mut self, id: &BlockId) {
        assert!(self.0.remove(id));
    }

    fn victims(&self) -> Box<dyn Iterator<Item = &BlockId> + '_> {
        Box::new(self.0.iter().rev())
    }
}

#[test]
fn a_plugged_in_policy_chooses_the_victims() {
    let policy = Box::new(LastNameFirst::default());
    let node = Node::from(BlockManager::builder().memory(100).eviction_policy(policy));
    for name in ["a", "b", "c"] {
        node.store(&id(name), MEMORY_ONLY, &[40]);
    }
    assert_eq!(node.places(["a", "b", "c"]), ["memory", "nowhere", "memory"]);
}
