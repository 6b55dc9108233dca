//! Blocks, readers and computations that compete for memory.

use shuttle::future::block_on;

use super::node::{BLOCK_SIZE, BUDGET, Node, half_a_block, id};
use super::{explore, race};
use crate::{BlockSource, StorageLevel};

const MEMORY_ONLY: StorageLevel = StorageLevel::MEMORY_ONLY;
const MEMORY_AND_DISK: StorageLevel = StorageLevel::MEMORY_AND_DISK;

#[test]
fn a_block_is_never_evicted_under_its_reader() {
    explore(|| {
        let node = Node::holding(&[MEMORY_ONLY, MEMORY_AND_DISK]);
        let read = |block| {
            if let Some(reader) = node.read(block)
                && reader.source() == BlockSource::Memory
            {
                assert_eq!(node.status(&id(block)).unwrap().memory_size, BLOCK_SIZE);
            }
        };
        let evict = |block| assert!(node.compute(block, MEMORY_ONLY, 2));
        race(&[&|| read(0), &|| read(1), &|| evict(2), &|| evict(3)]);
        node.assert_settled();
    });
}

#[test]
fn blocks_with_a_disk_survive_evicting_and_promoting_each_other() {
    explore(|| {
        let node = Node::holding(&[MEMORY_AND_DISK; 3]);
        let read = |blocks: [u8; 2]| blocks.iter().for_each(|&n| assert!(node.read(n).is_some()));
        let store = || assert!(node.store(3, StorageLevel::MEMORY_AND_DISK_SER).unwrap());
        race(&[&|| read([0, 1]), &|| read([1, 2]), &store]);
        assert!((0..4).all(|block| node.read(block).is_some()));
        node.assert_settled();
    });
}

#[test]
fn readers_of_a_block_on_disk_promote_it_once() {
    explore(|| {
        let node = Node::holding(&[MEMORY_AND_DISK; 2]);
        assert!(node.execution_memory().try_acquire(BUDGET, 0));
        let read = || {
            let _reader = node.read(0).unwrap();
            assert!(node.memory_used() <= BLOCK_SIZE);
        };
        race(&[&read, &read, &read]);
        assert_eq!(node.memory_used(), BLOCK_SIZE);
        node.assert_settled();
    });
}

#[test]
fn a_victim_that_is_removed_on_its_way_to_disk_leaves_nothing() {
    explore(|| {
        let node = Node::holding(&[MEMORY_AND_DISK; 2]);
        let evict = || assert!(node.compute(2, MEMORY_ONLY, 2));
        race(&[&evict, &|| node.discard_block(&id(0)), &|| block_on(node.remove_rdd(1))]);
        assert_eq!([node.status(&id(0)), node.status(&id(1))], [None, None]);
        node.assert_settled();
    });
}

#[test]
fn computations_and_blocks_together_stay_inside_the_budget() {
    explore(|| {
        let node = Node::holding(&[MEMORY_AND_DISK]);
        let memory = node.execution_memory();
        let compute = || {
            if memory.try_acquire(BLOCK_SIZE, 0) {
                // Nothing is released, so the first figure cannot have fallen by the second.
                assert!(memory.held() + node.memory_used() <= BUDGET);
            }
        };
        race(&[&compute, &compute, &|| assert!(node.compute(1, MEMORY_AND_DISK, 2))]);
        drop(memory);
        node.assert_settled();
    });
}

#[test]
fn computations_that_evict_at_once_are_not_refused_for_each_others_victims() {
    explore(|| {
        let node = Node::holding(&[MEMORY_AND_DISK; 2]);
        let accounts = [(); 2].map(|()| node.execution_memory());
        let compute = |account: usize, bytes| assert!(accounts[account].try_acquire(bytes, 0));
        race(&[&|| compute(0, 60), &|| compute(0, 20), &|| compute(1, 20)]);
        drop(accounts);
        node.assert_settled();
    });
}

#[test]
fn a_computation_is_not_refused_for_blocks_that_are_being_removed() {
    explore(|| {
        let node = Node::holding(&[MEMORY_ONLY, MEMORY_AND_DISK]);
        let compute = || assert!(node.execution_memory().try_acquire(BUDGET, 0));
        race(&[&compute, &|| node.discard_block(&id(0)), &|| block_on(node.remove_block(&id(1)))]);
        node.assert_settled();
    });
}

#[test]
fn a_computation_is_not_refused_for_the_victim_of_a_smaller_block() {
    explore(|| {
        let node = Node::holding(&[MEMORY_AND_DISK; 2]);
        let locked = node.read(1);
        let unroll = || node.writer(2, MEMORY_ONLY).expect_size(10);
        race(&[&unroll, &|| assert!(node.execution_memory().try_acquire(40, 0))]);
        drop(locked);
        node.assert_settled();
    });
}

#[test]
fn a_block_is_not_refused_for_the_victim_of_another() {
    explore(|| {
        let node = Node::holding(&[MEMORY_AND_DISK; 2]);
        let locked = node.read(1);
        let unroll = |block| {
            let mut writer = node.writer(block, MEMORY_ONLY);
            writer.expect_size(BLOCK_SIZE / 2);
            assert!(writer.push(half_a_block()).unwrap());
        };
        race(&[&|| unroll(2), &|| unroll(3)]);
        drop(locked);
        node.assert_settled();
    });
}
