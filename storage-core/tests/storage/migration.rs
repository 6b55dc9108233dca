use std::collections::BTreeSet;
use std::sync::Arc;

use charcloth_storage_core::*;

use crate::cluster::*;
use crate::support::*;

fn migrate(node: &Node) -> Decommissioned {
    now(node.migrate(&MigrationSettings::default()))
}

fn map_output(map: u64) -> [BlockId; 2] {
    let (shuffle, reduce) = (0, 0);
    [BlockId::ShuffleData { shuffle, map, reduce }, BlockId::ShuffleIndex { shuffle, map, reduce }]
}

#[test]
fn a_partition_moves_to_a_peer_that_lacks_it_and_only_then_goes() {
    let (cluster, [node, a, b]) = Cluster::of();
    node.store_replicated(&rdd(0, 0), StorageLevel::MEMORY_ONLY_2, &[10, 10]);
    let outcome = migrate(&node);
    assert_eq!((outcome.moved.len(), outcome.lost.len()), (1, 0));
    assert_eq!(cluster.holders(&rdd(0, 0)), ids([&a, &b]));
    assert_eq!(node.remote_tags(&rdd(0, 0), Some(&node)).unwrap(), [0, 1]);
    assert_eq!(migrate(&node), Decommissioned::default());
}

#[test]
fn a_partition_that_has_moved_but_is_still_being_read_is_left_alone() {
    let (cluster, [node, a, b]) = Cluster::of();
    node.store(&rdd(0, 0), StorageLevel::DISK_ONLY_3, &[10]);
    let reader = node.reader(&rdd(0, 0));
    assert_eq!(migrate(&node).moved.len(), 1);
    assert_eq!(migrate(&node), Decommissioned::default());
    now(node.replicate(&rdd(0, 0)));
    drop(reader);
    assert_eq!(cluster.holders(&rdd(0, 0)), ids([&a, &b]));
}

#[test]
fn a_partition_that_every_peer_holds_is_not_lost() {
    let (_cluster, [node, peer]) = Cluster::of();
    node.store_replicated(&rdd(0, 0), StorageLevel::MEMORY_ONLY_2, &[10]);
    assert_eq!(migrate(&node).moved, [(rdd(0, 0), peer.id().clone())].into());
}

#[test]
fn shuffle_data_and_index_move_together_and_stay_here_too_but_broadcasts_do_not_move() {
    let (cluster, [node, _a, _b, _c]) = Cluster::of();
    let piece = BlockId::broadcast_piece(0, 0);
    for id in (0..12).flat_map(map_output).chain([piece.clone()]) {
        node.store(&id, MEMORY_AND_DISK, &[10]);
    }
    let outcome = migrate(&node);
    for [data, index] in (0..12).map(map_output) {
        assert_eq!(outcome.moved[&data], outcome.moved[&index]);
        let holders = BTreeSet::from([node.id().clone(), outcome.moved[&data].clone()]);
        assert_eq!([cluster.holders(&data), cluster.holders(&index)], [holders.clone(), holders]);
    }
    assert_eq!((cluster.holders(&piece), outcome.lost), (ids([&node]), [].into()));
}

#[test]
fn a_peer_that_fails_gets_no_more_shuffle_output() {
    let (cluster, [node, broken, sound]) = Cluster::of();
    cluster.wire.tamper(&broken, corrupt_from::<0>);
    (0..20).flat_map(map_output).for_each(|id| assert!(node.store(&id, MEMORY_ONLY, &[10])));
    assert_eq!(Vec::from_iter(migrate(&node).moved.into_values()), vec![sound.id().clone(); 40]);
    assert!(cluster.wire.take_calls().iter().filter(|peer| *peer == broken.id()).count() <= 1);
}

#[test]
fn a_block_that_peers_refuse_stays_and_holds_up_no_other() {
    let (cluster, [node, peers @ ..]) = Cluster::of::<7>();
    peers.iter().for_each(|peer| cluster.wire.tamper(peer, corrupt_from::<1>));
    node.store(&rdd(0, 0), MEMORY_ONLY, &[10, 10]);
    node.store(&rdd(0, 1), MEMORY_ONLY, &[10]);
    let outcome = migrate(&node);
    assert_eq!((outcome.lost, outcome.is_worth_retrying), ([rdd(0, 0)].into(), true));
    assert_eq!([node.place(&rdd(0, 0)), node.place(&rdd(0, 1))], ["memory", "nowhere"]);
    assert_eq!(cluster.wire.take_calls().len(), 4 + 1);
}

#[test]
fn a_block_that_cannot_be_encoded_is_lost_for_good() {
    let (_cluster, [node, _peer]) = Cluster::of();
    node.put(rdd(0, 0), MEMORY_ONLY, Arc::new(NoEncoding), &[chunk(0, 10)]).unwrap();
    assert_eq!(migrate(&node), Decommissioned { lost: [rdd(0, 0)].into(), ..Default::default() });
}

#[test]
fn the_fallback_takes_only_what_no_executor_does() {
    let (cluster, [node]) = Cluster::of();
    let small = cluster.join(|node| node.memory(50));
    let fallback = cluster.join_at("", "", NodeRole::Fallback);
    node.store(&rdd(0, 0), MEMORY_ONLY, &[10]);
    node.store(&rdd(0, 1), MEMORY_ONLY, &[100]);
    let holders = [small.id().clone(), fallback.id().clone()];
    assert_eq!(Vec::from_iter(migrate(&node).moved.into_values()), holders);
    assert_eq!(fallback.place(&rdd(0, 1)), "disk");
}

#[test]
fn partitions_and_shuffle_output_each_have_a_switch() {
    for rdd_blocks in [true, false] {
        let (_cluster, [node, _peer]) = Cluster::of();
        let [shuffled, _] = map_output(0);
        node.store(&rdd(0, 0), MEMORY_ONLY, &[10]);
        node.store(&shuffled, MEMORY_ONLY, &[10]);
        let only =
            MigrationSettings { rdd_blocks, shuffle_blocks: !rdd_blocks, ..Default::default() };
        let lost = if rdd_blocks { shuffled } else { rdd(0, 0) };
        assert_eq!(now(node.migrate(&only)).lost, [lost].into());
    }
}

#[test]
fn a_block_being_written_is_waited_for_and_one_deleted_meanwhile_is_skipped() {
    let (_cluster, [node, _peer]) = Cluster::of();
    let (writer, settings) = (node.writer(&rdd(0, 0), MEMORY_ONLY), MigrationSettings::default());
    node.store(&rdd(0, 1), MEMORY_ONLY, &[10]);
    let migration = waiting(node.migrate(&settings));
    node.discard_block(&rdd(0, 1));
    writer.finish().unwrap();
    let outcome = now(migration);
    assert_eq!(Vec::from_iter(outcome.moved.into_keys()), [rdd(0, 0)]);
    assert_eq!(outcome.lost, [].into());
}

#[test]
fn a_leaving_node_refuses_replicas_from_a_peer_that_has_not_heard() {
    let (cluster, [node, leaving]) = Cluster::of();
    node.store_replicated(&id("a"), StorageLevel::MEMORY_ONLY_2, &[10]);
    leaving.start_leaving();
    node.store_replicated(&map_output(0)[0], StorageLevel::MEMORY_ONLY_2, &[10]);
    assert_eq!(cluster.wire.take_calls().len(), 2);
    assert_eq!(cluster.holders(&map_output(0)[0]), ids([&node]));
}
