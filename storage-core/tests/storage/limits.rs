//! A disk that is full, or at its limit, with nothing beneath it.

use std::sync::atomic::Ordering::SeqCst;

use charcloth_storage_core::*;

use crate::support::*;

/// Room for two blocks of 100 bytes, with their indexes.
fn limited(memory: u64) -> Node {
    Node::from(BlockManager::builder().memory(memory).disk_limit(250))
}

fn cache(node: &Node, id: &BlockId, level: StorageLevel) {
    assert!(node.store(id, level, &[100]));
    node.reader(id).mark_recomputable();
}

fn put(node: &Node, id: BlockId) -> Result<bool> {
    node.put(id, DISK_ONLY, codec(), &[chunk(0, 100)])
}

#[test]
fn a_block_past_the_limit_is_an_error_until_room_is_freed() {
    let node = limited(0);
    assert!(put(&node, id("a")).unwrap() && put(&node, id("b")).unwrap());
    let error = put(&node, id("c")).unwrap_err().to_string();
    assert_eq!(error, "cannot write block test_c: the disk limit of 250 bytes is reached");
    assert_eq!(node.files().len(), 2);
    node.discard_block(&id("a"));
    assert!(put(&node, id("c")).unwrap());
}

#[test]
fn a_block_that_is_needed_takes_the_place_of_an_unlocked_recomputable_one() {
    let node = limited(0);
    cache(&node, &rdd(0, 0), DISK_ONLY);
    cache(&node, &rdd(1, 0), DISK_ONLY);
    assert!(put(&node, rdd(2, 0)).is_err(), "a partition takes nobody's place");

    let reader = node.reader(&rdd(0, 0));
    assert!(put(&node, id("a")).unwrap());
    assert_eq!([0, 1].map(|n| node.place(&rdd(n, 0))), ["disk", "nowhere"]);
    assert!(put(&node, id("b")).is_err());
    drop(reader);
    assert!(put(&node, id("b")).unwrap());
}

#[test]
fn a_partition_without_lineage_keeps_its_place() {
    let node = limited(0);
    assert!(put(&node, rdd(0, 0)).unwrap() && put(&node, rdd(0, 1)).unwrap());
    assert!(put(&node, id("a")).is_err());
    assert_eq!(node.files().len(), 2);
}

#[test]
fn victims_that_the_disk_refuses_are_dropped_if_recomputable_and_otherwise_passed_over() {
    let node = Node::new(300);
    node.store(&id("irreplaceable"), MEMORY_AND_DISK, &[100]);
    cache(&node, &id("recomputable"), MEMORY_AND_DISK);
    node.store(&id("diskless"), MEMORY_ONLY, &[100]);
    node.probe.fail_writes.store(true, SeqCst);

    let memory = node.execution_memory();
    assert!(memory.try_acquire(200, 0));
    assert!(!memory.try_acquire(100, 0));
    let places = node.places(["irreplaceable", "recomputable", "diskless"]);
    assert_eq!(places, ["memory", "nowhere", "nowhere"]);
}

#[test]
fn an_overflow_store_needs_a_limit() {
    let folders = DiskBlockManager::new(vec![std::env::temp_dir()], 1).unwrap();
    let builder =
        BlockManager::builder().overflow_store(std::sync::Arc::new(DiskStore::new(folders)));
    assert!(builder.build().unwrap_err().to_string().contains("needs a disk limit"));
}
