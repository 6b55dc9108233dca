use std::sync::Arc;
use std::time::Duration;

use charcloth_network::*;
use charcloth_storage_core::{
    BlockId, BlockManagerId, Creation, Master, ObjectBlockStore, StorageLevel,
};
use futures::future::join;
use futures::{FutureExt, StreamExt};
use object_store::ObjectStore;
use object_store::memory::InMemory;
use tokio::sync::Barrier;

use crate::support::*;

const MOVABLE: [&str; 4] = ["rdd_0_0", "shuffle_0_0_0.data", "shuffle_0_0_0.index", "input-0-0"];

fn fill(node: &Node) {
    for name in MOVABLE.into_iter().chain(["broadcast_0_piece0"]) {
        store(node, name, StorageLevel::MEMORY_ONLY, &content(&[10, 0, 20]));
    }
}

fn assert_readable(cluster: &Cluster, reader: &Node, holder: &BlockManagerId) {
    for name in MOVABLE {
        assert_eq!(cluster.holders(name), [holder.clone()].into());
        for reader in [&reader.blocks, cluster.driver.blocks()] {
            assert_eq!(read(reader, name), Some(content(&[10, 0, 20])));
        }
    }
}

#[test]
fn a_decommissioned_executor_hands_over_its_blocks_and_exits() {
    let (cluster, [node, peer]) = Cluster::of();
    fill(&node);
    let decommission = || cluster.driver.decommission(node.id());
    let (outcome, again) = block_on(join(decommission(), decommission()));
    let outcome = outcome.unwrap();
    assert_eq!([&again.unwrap(), &block_on(decommission()).unwrap()], [&outcome; 2]);
    assert_eq!(outcome.moved, MOVABLE.map(|name| (id(name), peer.id().clone())).into());
    assert_eq!(outcome.lost, [].into());
    assert_eq!(cluster.driver.executors().borrow().len(), 1);
    node.exit().unwrap();
    assert_readable(&cluster, &peer, peer.id());
}

#[test]
fn a_leaving_executor_finishes_its_running_calls_and_refuses_new_ones() {
    let (cluster, [peer]) = Cluster::of();
    let gate = Arc::new(Barrier::new(2));
    let mut node = cluster.join(|blocks| {
        let gate = gate.clone();
        handler(move |request| {
            let (gate, blocks) = (gate.clone(), blocks.clone());
            async move {
                gate.wait().await;
                gate.wait().await;
                put(&blocks, "shuffle_0_0_0.data", StorageLevel::DISK_ONLY, &content(&[10]));
                request
            }
        })
    });
    let leaver = node.id().clone();
    let mut running = cluster.driver.call(&leaver, "done".into()).boxed();
    assert!((&mut running).now_or_never().is_none());
    block_on(gate.wait());

    node.leave();
    cluster.wait_for(|all| all.iter().any(|executor| executor.is_leaving));
    assert!(matches!(cluster.call(&node, ""), Err(NetworkError::Leaving)));
    block_on(gate.wait());
    assert_eq!(block_on(running).unwrap(), "done");
    node.exit().unwrap();
    assert_eq!(cluster.holders("shuffle_0_0_0.data"), ids([&peer]));
}

#[test]
fn with_no_peer_the_report_says_which_blocks_are_lost() {
    let (cluster, [node]) = Cluster::of();
    fill(&node);
    let outcome = block_on(cluster.driver.decommission(node.id())).unwrap();
    assert_eq!((outcome.moved, outcome.lost), ([].into(), MOVABLE.map(id).into()));
    node.exit().unwrap();
}

#[test]
fn with_no_peer_blocks_move_to_the_fallback_store_until_they_are_removed() {
    let store = Arc::new(InMemory::new());
    let objects = || block_on(store.list(Some(&"spare".into())).count());
    let timeout = ObjectBlockStore::DEFAULT_TIMEOUT;
    let fallback = Arc::new(ObjectBlockStore::new(store.clone(), "spare".into(), timeout).unwrap());
    let (cluster, [node]) = Cluster::with(|s| s.fallback = Some(fallback.clone()));
    fill(&node);
    let outcome = block_on(cluster.driver.decommission(node.id())).unwrap();
    assert_eq!((outcome.moved.len(), outcome.lost.len(), objects()), (4, 0, 4));
    node.exit().unwrap();
    assert_readable(&cluster, &cluster.join(echo), cluster.driver.fallback().unwrap());

    block_on(cluster.driver.master().discard_shuffle(0)).unwrap();
    eventually(|| objects() == 2);
    cluster.driver.stop();
    assert_eq!(objects(), 0);
}

#[test]
fn a_refused_block_is_offered_again() {
    let (cluster, [node, peer]) = Cluster::with(|settings| {
        settings.decommission.retry_interval = Duration::from_millis(5);
        settings.decommission.retries = usize::MAX;
    });
    store(&node, "rdd_0_0", StorageLevel::MEMORY_ONLY, &content(&[10]));
    let writing =
        block_on(peer.create(id("rdd_0_0"), StorageLevel::MEMORY_ONLY, Arc::new(Verbatim)));
    assert!(matches!(writing, Ok(Creation::New(_))));
    let mut decommission = cluster.driver.decommission(node.id()).boxed();
    assert!((&mut decommission).now_or_never().is_none());
    eventually(|| node.bytes_served() > 10);
    drop(writing);
    let moved: Vec<BlockId> = block_on(decommission).unwrap().moved.into_keys().collect();
    assert_eq!(moved, [id("rdd_0_0")]);
}

#[test]
fn with_decommissioning_off_an_executor_that_leaves_moves_nothing() {
    let (cluster, [mut node, peer]) = Cluster::with(|s| s.decommission.enabled = false);
    fill(&node);
    let refused = block_on(cluster.driver.decommission(node.id()));
    assert!(matches!(refused, Err(NetworkError::DecommissionDisabled)));
    node.leave();
    node.exit().unwrap();
    assert_eq!(peer.memory_used(), 0);
}
