use std::net::TcpStream;
use std::time::Duration;

use charcloth_network::*;
use charcloth_storage_core::{Master, StorageLevel};
use futures::FutureExt;
use futures::future::pending;

use crate::relay::{Line, Relay};
use crate::support::*;

fn impatient(settings: &mut NetworkSettings) {
    settings.heartbeat_interval = Duration::from_millis(50);
    settings.timeout = Duration::from_secs(4);
}

#[test]
fn a_stopped_driver_sends_its_executors_home_and_closes_its_port() {
    let (cluster, nodes) = Cluster::of::<2>();
    let (ids, address) = (nodes.each_ref().map(|node| node.id().clone()), cluster.driver.address());
    assert!(address.starts_with("127.0.0.1:") && TcpStream::connect(&address).is_ok());
    cluster.driver.stop();
    nodes.into_iter().for_each(|node| node.exit().unwrap());
    assert!(block_on(cluster.driver.call(&ids[0], "".into())).is_err());
    assert!(block_on(Executor::connect(&address, cluster.settings.clone())).is_err());
}

#[test]
fn when_the_driver_dies_its_executor_exits_and_drops_its_blocks() {
    let (cluster, []) = Cluster::of();
    let relay = Relay::to(cluster.driver.address());
    let node = cluster.join_through(&relay.address, echo);
    store(&node, "rdd_0_0", StorageLevel::DISK_ONLY, &content(&[10]));
    let blocks = node.blocks.clone();
    drop(relay);
    assert!(matches!(node.exit(), Err(NetworkError::DriverLost(_))));
    assert_eq!(blocks.status(&id("rdd_0_0")), None);
}

#[test]
fn a_lost_executor_fails_its_calls_once_it_is_forgotten_and_its_replicas_are_restored() {
    let (cluster, [a]) = Cluster::of();
    let relay = Relay::to(cluster.driver.address());
    let lost = cluster.join_through(&relay.address, |_| handler(|_| pending()));
    store(&lost, "rdd_0_0", StorageLevel::MEMORY_ONLY_2, &content(&[10]));
    let b = cluster.join(echo);

    let mut call = cluster.driver.call(lost.id(), "".into()).boxed();
    assert!((&mut call).now_or_never().is_none());
    drop(relay);
    assert!(matches!(block_on(call), Err(NetworkError::ExecutorLost(id)) if id == *lost.id()));
    assert_eq!(cluster.driver.executors().borrow().len(), 2);
    assert!(!cluster.holders("rdd_0_0").contains(lost.id()));
    assert!(matches!(cluster.call(&lost, ""), Err(NetworkError::ExecutorLost(_))));
    eventually(|| cluster.holders("rdd_0_0") == ids([&a, &b]));
}

#[test]
fn an_executor_that_joins_late_is_given_the_copies_that_are_missing() {
    let (cluster, [a]) = Cluster::of();
    store(&a, "rdd_0_0", StorageLevel::MEMORY_ONLY_2, &content(&[10]));
    store(&a, "rdd_1_0", StorageLevel::MEMORY_ONLY, &content(&[10]));
    let b = cluster.join(echo);
    eventually(|| cluster.holders("rdd_0_0") == ids([&a, &b]));
    assert_eq!(cluster.holders("rdd_1_0"), ids([&a]));
}

#[test]
fn an_executor_that_was_cut_off_comes_back_with_all_but_what_was_removed_meanwhile() {
    let (cluster, []) = Cluster::of();
    let relay = Relay::to(cluster.driver.address());
    let node = cluster.join_through(&relay.address, echo);
    for name in ["rdd_0_0", "rdd_1_0", "rdd_2_0", "taskresult_0"] {
        store(&node, name, StorageLevel::MEMORY_ONLY, &content(&[10]));
    }
    relay.set(Line::Cut);
    cluster.wait_for(Vec::is_empty);
    assert_eq!(cluster.reported(), [].into());
    let master = cluster.driver.master();
    block_on(master.remove_rdd(1)).unwrap();
    block_on(master.discard_rdd(2)).unwrap();
    block_on(master.remove_block(&id("taskresult_0"))).unwrap();
    put(&node, "rdd_3_0", StorageLevel::MEMORY_ONLY, &content(&[10]));

    relay.set(Line::Open);
    eventually(|| cluster.reported() == [id("rdd_0_0"), id("rdd_3_0")].into());
    eventually(|| node.memory_used() == 20);
    assert_eq!(cluster.call(&node, "back").unwrap(), "back");
}

#[test]
fn a_silent_executor_is_lost_after_the_timeout_and_gives_up_on_its_driver() {
    let (cluster, []) = Cluster::with(impatient);
    let relay = Relay::to(cluster.driver.address());
    let node = cluster.join_through(&relay.address, echo);
    relay.set(Line::Silent);
    cluster.wait_for(Vec::is_empty);
    assert!(matches!(node.exit(), Err(NetworkError::DriverLost(_))));
}

#[test]
fn a_removal_fails_if_a_live_executor_times_out_but_not_if_it_is_lost() {
    let (cluster, []) = Cluster::with(impatient);
    let relay = Relay::to(cluster.driver.address());
    let node = cluster.join_through(&relay.address, echo);
    store(&node, "rdd_0_0", StorageLevel::MEMORY_ONLY, &content(&[10]));
    let _reader = block_on(node.get(&id("rdd_0_0"))).unwrap();
    let error = block_on(cluster.driver.master().remove_rdd(0)).unwrap_err();
    assert!(error.to_string().contains("no answer came within 4s"), "{error}");

    let mut removal = cluster.driver.master().remove_rdd(0);
    assert!((&mut removal).now_or_never().is_none());
    drop(relay);
    block_on(removal).unwrap();
}
