//! An object store beneath the disk.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use charcloth_storage_core::*;
use futures::StreamExt;
use futures::executor::block_on;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::throttle::{ThrottleConfig, ThrottledStore};
use tempfile::TempDir;

use crate::support::*;

const NEVER: Duration = Duration::from_secs(1 << 20);

/// The disk has room for two blocks of 100 bytes, with their indexes.
fn above(store: Arc<dyn ObjectStore>, memory: u64, timeout: Duration) -> Node {
    let lower = Arc::new(ObjectBlockStore::new(store, "blocks".into(), timeout).unwrap());
    Node::from(BlockManager::builder().memory(memory).disk_limit(250).overflow_store(lower))
}

fn objects(store: &dyn ObjectStore) -> usize {
    block_on(store.list(None).count())
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came about");
        thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_block_that_reaches_the_limit_goes_on_in_the_object_store_and_leaves_with_it() {
    let store = Arc::new(InMemory::new());
    let node = above(store.clone(), 0, NEVER);
    node.store(&id("small"), DISK_ONLY, &[100]);
    node.store(&id("large"), DISK_ONLY, &[100, 100, 6 << 20, 100]);
    node.store(&id("late"), DISK_ONLY, &[200]);
    assert_eq!((node.files().len(), objects(&*store)), (1, 2));
    assert_eq!(tags(&node.reader(&id("large"))), [0, 1, 2, 3]);

    node.discard_block(&id("large"));
    eventually(|| objects(&*store) == 1);
    drop(node);
    assert_eq!(objects(&*store), 0);
}

#[test]
fn evicted_blocks_push_the_oldest_down_from_under_their_readers() {
    let store = Arc::new(InMemory::new());
    let node = above(store.clone(), 300, NEVER);
    node.store(&id("old"), DISK_ONLY, &[50, 50]);
    let reader = node.reader(&id("old"));
    for name in ["a", "b", "c"] {
        node.store(&id(name), MEMORY_AND_DISK, &[100]);
    }
    assert!(node.execution_memory().try_acquire(300, 0));
    eventually(|| (node.files().len(), objects(&*store)) == (2, 2));
    assert!(node.files().iter().all(|file| file.ends_with("test_b") || file.ends_with("test_c")));
    assert_eq!((tags(&reader), tags(&node.reader(&id("old")))), (vec![0, 1], vec![0, 1]));
    assert_eq!(tags(&node.reader(&id("a"))), [0]);
}

#[test]
fn an_eviction_does_not_wait_for_the_object_store_and_overdraws_by_the_budget_at_most() {
    let stuck = ThrottleConfig { wait_put_per_call: NEVER, ..Default::default() };
    let node = above(Arc::new(ThrottledStore::new(InMemory::new(), stuck)), 150, NEVER);
    let evicted = ["a", "b", "c", "d"].map(|name| {
        node.store(&id(name), MEMORY_AND_DISK, &[100]);
        node.execution_memory().try_acquire(150, 0)
    });
    assert_eq!(evicted, [true, true, true, false]);
    assert_eq!(node.places(["a", "b", "c", "d"]), ["disk", "disk", "disk", "memory"]);
    // Stopping would wait for the upload.
    std::mem::forget(node.manager);
}

#[test]
fn a_store_that_does_not_answer_is_an_error_and_is_then_left_alone() {
    let stuck = ThrottleConfig { wait_get_per_call: NEVER, ..Default::default() };
    let store = Arc::new(ThrottledStore::new(InMemory::new(), stuck));
    let node = above(store, 0, Duration::from_secs(3));
    for cause in ["does not answer", "is not asked again yet"] {
        let error = node.put(id("a"), DISK_ONLY, codec(), &[chunk(0, 300)]).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        node.assert_empty();
    }
}

#[test]
fn a_failing_store_loses_only_what_it_holds() {
    let dir = TempDir::new().unwrap();
    let node = above(Arc::new(LocalFileSystem::new_with_prefix(&dir).unwrap()), 100, NEVER);
    node.store(&id("down"), DISK_ONLY, &[300]);
    let folder = dir.path().join("blocks");
    fs::remove_dir_all(&folder).unwrap();
    fs::write(&folder, "in the way").unwrap();

    assert!(now(node.get(&id("down"))).unwrap_err().is_block_lost());
    let refused = node.put(id("down"), DISK_ONLY, codec(), &[chunk(0, 300)]);
    assert!(matches!(refused, Err(StorageError::Write(..))));
    node.assert_empty();

    node.store(&id("a"), DISK_ONLY, &[150]);
    node.store(&id("b"), MEMORY_AND_DISK, &[100]);
    assert!(node.execution_memory().try_acquire(100, 0));
    assert_eq!(["a", "b"].map(|name| tags(&node.reader(&id(name)))), [[0], [0]]);
}

#[test]
fn a_block_that_is_replaced_as_it_moves_is_never_mixed_up_or_left_behind() {
    let store = Arc::new(InMemory::new());
    let node = above(store.clone(), 5000, NEVER);
    thread::scope(|scope| {
        for name in ["a", "b", "c"] {
            let node = &node;
            scope.spawn(move || {
                for round in 0..100 {
                    let chunks = [chunk(round, 200)];
                    assert!(node.put(id(name), MEMORY_AND_DISK, codec(), &chunks).unwrap());
                    let memory = node.execution_memory();
                    memory.acquire(node.free_memory() + 1, 0);
                    drop(memory);
                    let reader = block_on(node.get(&id(name))).unwrap().unwrap();
                    assert_eq!(tags(&reader), [round]);
                    drop(reader);
                    block_on(node.remove_block(&id(name)));
                }
            });
        }
    });
    node.assert_empty();
    eventually(|| objects(&*store) == 0);
}
