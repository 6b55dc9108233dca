use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use charcloth_storage_core::*;

use crate::cluster::*;
use crate::support::*;

const TWO_COPIES: StorageLevel = StorageLevel::MEMORY_ONLY_2;

/// Peers in the order of their hosts' names.
struct ByHost;

impl ReplicationPolicy for ByHost {
    fn prioritize(&self, _: &BlockId, _: &NodeInfo, peers: &mut [Peer]) {
        peers.sort_by_key(|peer| peer.info.host.clone());
    }
}

fn sender_and_peers(settings: ReplicationSettings) -> (Cluster, Node, [Node; 3]) {
    let cluster = Cluster::default();
    let node = cluster.join(|node| node.replication(settings).replication_policy(Arc::new(ByHost)));
    let peers = ["b", "c", "d"].map(|host| cluster.join_at(host, "", NodeRole::Executor));
    (cluster, node, peers)
}

#[test]
fn a_block_gets_as_many_copies_as_its_level_asks_for_with_the_same_flags() {
    let (cluster, [node, _b, _c, _d]) = Cluster::of();
    for (name, level) in StorageLevel::NAMED.into_iter().skip(1) {
        node.store_replicated(&id(name), level, &[10, 10]);
        let copies = Vec::from_iter(cluster.master.holders(&id(name)).into_values());
        assert_eq!(copies, vec![node.status(&id(name)).unwrap(); level.replication().into()]);
    }
}

#[test]
fn get_or_compute_replicates_what_it_computes() {
    let (cluster, [a, b]) = Cluster::of();
    let compute = || [Ok::<_, StorageError>(chunk(0, 10))];
    now(a.get_or_compute(id("a"), TWO_COPIES, codec(), compute)).unwrap();
    assert_eq!(cluster.holders(&id("a")), ids([&a, &b]));
}

#[test]
fn a_replica_is_read_with_the_callers_codec_and_decoded_once() {
    let (_cluster, [node, peer]) = Cluster::of();
    for name in ["a", "b"] {
        node.store_replicated(&id(name), TWO_COPIES, &[10, 10]);
    }
    assert!(matches!(peer.reader(&id("a")).chunk(0), Err(StorageError::NoCodec(_))));

    let got = now(peer.get_as(&id("a"), codec())).unwrap().unwrap();
    let Ok(Creation::Exists(created)) = now(peer.create(id("b"), TWO_COPIES, codec())) else {
        panic!("the replica was not found");
    };
    for reader in [got, created] {
        assert_eq!(tags(&reader), [0, 1]);
        assert!(Arc::ptr_eq(
            &reader.chunk(0).unwrap(),
            &peer.reader(reader.id()).chunk(0).unwrap()
        ));
    }
    assert_eq!(peer.memory_used(), 40);
}

#[test]
fn a_replica_with_no_room_to_be_decoded_is_read_as_it_is() {
    let (_cluster, [node, peer]) = Cluster::of();
    node.store_replicated(&id("a"), TWO_COPIES, &[400, 400]);
    assert_eq!(tags(&now(peer.get_as(&id("a"), codec())).unwrap().unwrap()), [0, 1]);
    assert_eq!(peer.memory_used(), 800);
}

#[test]
fn only_running_executors_are_peers_and_too_few_is_no_error() {
    let (cluster, [node, leaving, stopped]) = Cluster::of();
    let _others = [NodeRole::Driver, NodeRole::Fallback].map(|role| cluster.join_at("", "", role));
    leaving.start_leaving();
    stopped.stop();
    node.store_replicated(&id("a"), TWO_COPIES, &[10]);
    assert_eq!(cluster.holders(&id("a")), ids([&node]));

    let _peer = cluster.join(|node| node);
    cluster.master.unregister(node.id());
    node.store_replicated(&id("b"), TWO_COPIES, &[10]);
    assert_eq!(cluster.wire.take_calls(), []);
}

#[test]
fn placement_repeats_differs_between_blocks_and_grows_with_the_copies() {
    let (cluster, [node, _b, _c, _d, _e]) = Cluster::of();
    let place = |partition, level| {
        node.store_replicated(&rdd(0, partition), level, &[10]);
        let holders = cluster.holders(&rdd(0, partition));
        now(cluster.master.remove_rdd(0)).unwrap();
        holders
    };
    let placements = (0..40).map(|partition| {
        let two = place(partition, StorageLevel::DISK_ONLY_2);
        assert_eq!(place(partition, StorageLevel::DISK_ONLY_2), two);
        assert!(place(partition, StorageLevel::DISK_ONLY_3).is_superset(&two));
        two
    });
    assert!(BTreeSet::from_iter(placements).len() > 1);
}

#[test]
fn failed_uploads_move_on_to_the_next_peer_up_to_the_limit() {
    for (max_failures, copies) in [(1, 1), (2, 2)] {
        let settings = ReplicationSettings { max_failures, ..Default::default() };
        let (cluster, node, [b, c, _d]) = sender_and_peers(settings);
        cluster.wire.tamper(&b, corrupt_from::<1>);
        cluster.wire.tamper(&c, cut_after_one);
        node.store_replicated(&id("a"), TWO_COPIES, &[10, 10]);
        assert_eq!(cluster.holders(&id("a")).len(), copies);
        assert_eq!((b.memory_used(), c.memory_used()), (0, 0));
    }
}

#[test]
fn the_list_of_peers_is_reused_until_it_expires_or_an_upload_fails() {
    for (ttl, is_reused) in [(Duration::MAX, true), (Duration::ZERO, false)] {
        let settings = ReplicationSettings { cached_peers_ttl: ttl, ..Default::default() };
        let (cluster, node, [b, _c, _d]) = sender_and_peers(settings);
        node.store_replicated(&id("1"), TWO_COPIES, &[10]);
        let newcomer = cluster.join_at("a", "", NodeRole::Executor);
        node.store_replicated(&id("2"), TWO_COPIES, &[10]);
        assert_eq!(cluster.holders(&id("2")), ids([&node, if is_reused { &b } else { &newcomer }]));
        b.stop();
        node.store_replicated(&id("3"), TWO_COPIES, &[10]);
        assert_eq!(cluster.holders(&id("3")), ids([&node, &newcomer]));
    }
}

#[test]
fn two_nodes_that_replicate_one_block_to_each_other_both_finish() {
    let (cluster, [a, b]) = Cluster::of();
    let writer = b.writer(&id("a"), TWO_COPIES);
    a.store_replicated(&id("a"), TWO_COPIES, &[10]);
    let _readers = (a.reader(&id("a")), writer.finish().unwrap());
    now(futures::future::join(a.replicate(&id("a")), b.replicate(&id("a"))));
    assert_eq!(cluster.holders(&id("a")), ids([&a, &b]));
}

#[test]
fn a_survivor_restores_the_copies_of_a_lost_nodes_partitions_and_keeps_no_lock() {
    for proactive in [true, false] {
        let settings = ReplicationSettings { proactive, ..Default::default() };
        let (cluster, node, [b, c, _d]) = sender_and_peers(settings);
        let piece = BlockId::broadcast_piece(0, 0);
        node.store_replicated(&rdd(0, 0), TWO_COPIES, &[10]);
        node.store_replicated(&piece, TWO_COPIES, &[10]);
        now(cluster.master.remove_node(b.id()));
        let expected = if proactive { ids([&node, &c]) } else { ids([&node]) };
        assert_eq!(cluster.holders(&rdd(0, 0)), expected);
        assert_eq!(cluster.holders(&piece), ids([&node]));
        now(node.remove_rdd(0));
    }
}

#[test]
fn a_replica_that_arrives_after_its_group_was_discarded_does_not_leak() {
    let (cluster, [node, peer]) = Cluster::of();
    let master = cluster.master.clone();
    cluster.wire.before_next_call(move || now(master.discard_rdd(0)).unwrap());
    node.store(&rdd(0, 0), TWO_COPIES, &[10]);
    let reader = node.reader(&rdd(0, 0));
    now(node.replicate(&rdd(0, 0)));
    peer.assert_empty();
    assert_eq!(tags(&reader), [0]);
}
