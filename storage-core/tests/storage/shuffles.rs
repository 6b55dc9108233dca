use charcloth_storage_core::*;

use crate::support::*;

fn output(shuffle: u32, map: u64) -> BlockId {
    BlockId::ShuffleData { shuffle, map, reduce: 0 }
}

#[test]
fn a_shuffle_block_uses_free_memory_and_evicts_nothing() {
    let node = Node::new(100);
    node.store(&id("a"), MEMORY_ONLY, &[50]);
    node.store(&output(0, 0), MEMORY_AND_DISK, &[30]);
    node.store(&output(0, 1), MEMORY_AND_DISK, &[15, 15]);
    assert!(node.put(output(0, 2), MEMORY_AND_DISK, codec(), &[chunk(0, 30)]).unwrap());
    assert_eq!(node.place(&id("a")), "memory");
    assert_eq!([0, 1, 2].map(|map| node.place(&output(0, map))), ["memory", "disk", "disk"]);
}

#[test]
fn shuffle_blocks_go_to_disk_before_older_blocks_and_stay_there() {
    let node = Node::new(100);
    node.store(&id("a"), MEMORY_ONLY, &[40]);
    node.store(&output(0, 0), MEMORY_AND_DISK, &[40]);
    node.store(&id("b"), MEMORY_ONLY, &[40]);
    assert_eq!(node.places(["a", "b"]), ["memory"; 2]);

    node.discard_block(&id("b"));
    assert_eq!(tags(&node.reader(&output(0, 0))), [0]);
    assert_eq!((node.place(&output(0, 0)), node.memory_used()), ("disk", 40));
}

#[test]
fn discarding_a_shuffle_removes_its_blocks_alone_from_every_node() {
    let x = Node::new(100);
    let y = Node::from(BlockManager::builder().peer_of(&x));
    for block in [output(1, 0), output(2, 0), rdd(1, 0)] {
        x.store(&block, MEMORY_AND_DISK, &[10]);
    }
    y.store(&BlockId::ShuffleIndex { shuffle: 1, map: 1, reduce: 0 }, DISK_ONLY, &[10]);
    let reader = x.reader(&output(1, 0));

    now(x.master().discard_shuffle(1)).unwrap();
    assert_eq!(tags(&reader), [0]);
    drop(reader);
    let left = now(x.master().matching_blocks(&|_| true, true)).unwrap();
    assert_eq!(left, [rdd(1, 0), output(2, 0)].into());
}
