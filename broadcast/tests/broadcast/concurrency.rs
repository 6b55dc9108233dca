use std::sync::{Arc, Barrier};
use std::thread;

use crate::support::*;

#[test]
fn tasks_on_one_executor_share_one_fetch_and_one_value_even_on_disk() {
    for memory in [PLENTY, 0] {
        let (driver, []) = cluster();
        let executor = driver.executor(memory);
        let shared = driver.broadcast(noise(20_000));
        let start = Barrier::new(8);
        let task = || {
            start.wait();
            executor.read(&shared)
        };
        let values = thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(task)).map(|task| task.join().unwrap())
        });
        assert!(values.iter().all(|value| Arc::ptr_eq(value, &values[0])));
        assert_eq!(driver.wire.take_requests().len(), 20);
    }
}

#[test]
fn fetches_of_different_broadcasts_do_not_wait_for_each_other() {
    let (driver, [executor]) = cluster();
    let [slow, quick] = [1, 2].map(|value| driver.broadcast(value));
    thread::scope(|scope| {
        let gate = driver.wire.hold_next_reply();
        let stalled = scope.spawn(|| executor.read(&slow));
        gate.wait_until_reached();
        assert_eq!(*executor.read(&quick), 2);
        drop(gate);
        assert_eq!(*stalled.join().unwrap(), 1);
    });
}

#[test]
fn destroying_during_a_fetch_leaves_nothing() {
    let (driver, [executor]) = cluster();
    let shared = driver.broadcast(noise(5000));
    let remote = executor.attach(&shared);
    thread::scope(|scope| {
        let gate = driver.wire.hold_next_reply();
        let reading = scope.spawn(|| remote.value());
        gate.wait_until_reached();
        let (destroyed, ()) =
            block_on(futures::future::join(shared.destroy(), async { drop(gate) }));
        destroyed.unwrap();
        assert!(reading.join().unwrap().is_err());
    });
    executor.assert_all_empty();
}

#[test]
fn a_value_can_be_fetched_from_inside_an_executor_of_futures() {
    let (driver, [executor]) = cluster();
    let shared = driver.broadcast(noise(2500));
    assert_eq!(*block_on(async { executor.read(&shared) }), noise(2500));
}

/// It takes more pieces than tokio lets one task poll for without yielding.
#[tokio::test]
async fn a_value_can_be_made_fetched_and_destroyed_in_a_task_on_a_runtime_of_one_thread() {
    let (driver, [executor]) = cluster();
    let task = tokio::spawn(async move {
        let shared = driver.manager.broadcast(Arc::new(noise(300_000))).await.unwrap();
        let value = executor.read(&shared);
        shared.unpersist().await.unwrap();
        shared.destroy().await.unwrap();
        value
    });
    assert!(*task.await.unwrap() == noise(300_000));
}
