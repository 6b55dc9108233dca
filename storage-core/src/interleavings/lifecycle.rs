//! Blocks that are created, damaged and removed while others use them.

use shuttle::future::block_on;

use super::node::{Node, id};
use super::{explore, race};
use crate::{BlockStore, StorageError, StorageLevel};

const DISK_ONLY: StorageLevel = StorageLevel::DISK_ONLY;

#[test]
fn a_creator_that_fails_halfway_leaves_nothing_for_the_next_to_meet() {
    explore(|| {
        let node = Node::holding(&[]);
        let finish = || assert!(node.compute(0, DISK_ONLY, 2));
        let fail = || _ = node.compute(0, DISK_ONLY, 1);
        race(&[&fail, &fail, &finish, &|| drop(node.read(0))]);
        assert!(node.read(0).is_some());
        node.assert_settled();
    });
}

#[test]
fn a_removal_never_takes_the_file_of_the_block_that_follows() {
    explore(|| {
        let node = Node::holding(&[DISK_ONLY]);
        let compute = || assert!(node.compute(0, DISK_ONLY, 2));
        let remove = || block_on(node.master().remove_block(&id(0))).unwrap();
        race(&[&compute, &compute, &remove, &|| node.discard_rdd(0)]);
        node.assert_settled();
    });
}

#[test]
fn readers_that_find_a_file_gone_compute_it_again() {
    explore(|| {
        let node = Node::holding(&[StorageLevel::MEMORY_AND_DISK; 3]);
        node.disk.remove(&id(0)).unwrap();
        let compute = || assert!(node.compute(0, DISK_ONLY, 2));
        race(&[&compute, &compute, &compute]);
        assert!(node.read(0).is_some());
        node.assert_settled();
    });
}

#[test]
fn a_request_for_a_missing_block_never_hides_a_later_one_from_the_master() {
    explore(|| {
        let node = Node::holding(&[]);
        let request = || drop(block_on(node.transfer().fetch(node.id(), &id(0))).unwrap());
        let store_twice = || {
            node.store(0, StorageLevel::MEMORY_ONLY).unwrap();
            block_on(node.remove_block(&id(0)));
            node.store(0, StorageLevel::MEMORY_ONLY).unwrap();
        };
        race(&[&request, &request, &request, &store_twice]);
        node.assert_settled();
    });
}

#[test]
fn a_node_that_stops_under_its_writers_keeps_nothing() {
    explore(|| {
        let node = Node::holding(&[StorageLevel::MEMORY_AND_DISK; 2]);
        let store = |block, level| {
            assert!(matches!(node.store(block, level), Ok(_) | Err(StorageError::Stopped)));
        };
        race(&[&|| store(2, StorageLevel::MEMORY_ONLY), &|| store(3, DISK_ONLY), &|| node.stop()]);
        assert!((0..4).all(|block| node.status(&id(block)).is_none()));
        node.assert_settled();
    });
}
