use std::collections::BTreeSet;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use bytes::Bytes;
use charcloth_network::*;
use charcloth_storage_core::{BlockManager, StorageLevel};
use futures::FutureExt;
use futures::future::{join_all, pending};

use crate::support::*;

#[test]
fn calls_that_overlap_each_get_their_own_reply() {
    let (cluster, [node]) = Cluster::of();
    let requests = Vec::from_iter((0..300).chain([40_000, 9_000_000]).map(noise));
    let calls = requests.iter().map(|request| cluster.driver.call(node.id(), request.clone()));
    let replies: Vec<_> = block_on(join_all(calls)).into_iter().map(Result::unwrap).collect();
    assert!(replies == requests);
}

#[test]
fn the_master_has_a_tasks_reports_when_its_call_returns() {
    let (cluster, []) = Cluster::of();
    let node = cluster.join(|blocks| {
        handler(move |name| {
            put(&blocks, str::from_utf8(&name).unwrap(), StorageLevel::MEMORY_ONLY, &content(&[1]));
            async { name }
        })
    });
    for name in (0..200).map(|partition| format!("rdd_0_{partition}")) {
        cluster.call(&node, name.clone()).unwrap();
        assert_eq!(cluster.holders(&name), ids([&node]));
    }
}

#[test]
fn dropping_a_call_cancels_its_handler() {
    let (cluster, []) = Cluster::of();
    let (started, running) = mpsc::channel();
    let node = cluster.join(|_| {
        handler(move |_| {
            let (alive, dropped) = mpsc::channel::<()>();
            started.send(dropped).unwrap();
            pending().map(move |()| alive.send(()).map(|()| Bytes::new()).unwrap())
        })
    });
    let mut call = cluster.driver.call(node.id(), Bytes::new()).boxed();
    assert!((&mut call).now_or_never().is_none());
    let dropped = running.recv().unwrap();
    drop(call);
    assert!(dropped.recv().is_err());
}

#[test]
fn a_handler_that_panics_fails_only_its_own_call() {
    let (cluster, []) = Cluster::of();
    let node = cluster.join(|_| handler(async |request| request.slice(1..)));
    assert!(matches!(cluster.call(&node, ""), Err(NetworkError::HandlerPanicked)));
    assert_eq!(cluster.call(&node, "ab").unwrap(), "b");
}

#[test]
fn an_executor_whose_tasks_block_every_thread_still_answers_and_serves() {
    let (cluster, []) = Cluster::of();
    let gate = Arc::new(Barrier::new(2));
    let inside = gate.clone();
    let node = cluster.join(|_| {
        handler(move |request| {
            inside.wait();
            inside.wait();
            async { request }
        })
    });
    thread::scope(|scope| {
        scope.spawn(|| cluster.call(&node, "").unwrap());
        gate.wait();
        store(&node, "rdd_0_0", StorageLevel::DISK_ONLY, &content(&[10]));
        assert_eq!(read(cluster.driver.blocks(), "rdd_0_0"), Some(content(&[10])));
        gate.wait();
    });
}

fn this_thread() -> Bytes {
    format!("{:?}", thread::current().id()).into()
}

#[tokio::test]
async fn handlers_run_on_the_runtime_that_serves_and_a_driver_may_be_dropped_in_one() {
    let settings = NetworkSettings::new(Secret::generate());
    let driver =
        Driver::start(settings.clone(), BlockManager::builder(), "hi".into()).await.unwrap();
    let executor = Executor::connect(&driver.address(), settings).await.unwrap();
    assert_eq!(executor.welcome(), "hi");
    assert!(driver.executors().borrow().is_empty());

    let blocks = executor.attach(BlockManager::builder()).build().unwrap();

    let serving = executor.serve(blocks, 3, handler(async |_| this_thread()), pending());
    let serving = tokio::spawn(serving);
    let info = driver.executors().wait_for(|all| !all.is_empty()).await.unwrap()[0].clone();
    assert_eq!((info.cores, &*info.host, info.pid), (3, "127.0.0.1", std::process::id()));
    assert_eq!(driver.call(&info.id, Bytes::new()).await.unwrap(), this_thread());

    drop(driver);
    serving.await.unwrap().unwrap();
}

#[test]
fn no_two_nodes_give_out_the_same_id() {
    let (cluster, [a, b]) = Cluster::of();
    let masters = [cluster.driver.blocks(), &a.blocks, &b.blocks].map(|node| node.master());
    let draws = || masters.iter().cycle().take(300);
    assert_eq!(BTreeSet::from_iter(draws().map(|master| master.new_rdd_id())).len(), 300);
    assert_eq!(BTreeSet::from_iter(draws().map(|master| master.new_broadcast_id())).len(), 300);
}
