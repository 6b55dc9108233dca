use std::fs;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;
use charcloth_storage_core::*;
use futures::{StreamExt, TryStreamExt};

use crate::cluster::*;
use crate::support::*;

#[test]
fn a_remote_read_gives_just_the_wanted_chunks_and_sections_and_keeps_no_copy() {
    let (_cluster, [holder, reader]) = Cluster::of();
    let section = |byte: u8| Some(Bytes::from(vec![byte]));
    let chunks = [0, 10, 20].map(|n| Arc::new(Columns(vec![section(n), section(n + 1)])) as _);
    for level in [MEMORY_ONLY, StorageLevel::MEMORY_ONLY_SER, DISK_ONLY] {
        holder.put(id("a"), level, codec(), &chunks).unwrap();
        let part = BlockPart { id: id("a"), chunks: Some(vec![2, 0]), sections: Some(vec![1]) };
        let remote = now(reader.get_remote(part, codec(), None)).unwrap().unwrap();
        assert_eq!(remote.holder(), holder.id());
        let found: Vec<_> = now(remote.map_ok(|c| columns(&c).to_vec()).try_collect()).unwrap();
        assert_eq!(found, [[None, section(21)], [None, section(1)]]);
        holder.discard_block(&id("a"));
        reader.assert_empty();
    }
    assert_eq!(holder.bytes_served(), 6);
}

#[test]
fn a_block_on_disk_is_read_as_it_is_polled_and_stays_there() {
    let (_cluster, [holder, reader]) = Cluster::of();
    holder.store(&id("a"), MEMORY_AND_DISK, &[300; 3]);
    assert!(holder.execution_memory().try_acquire(1000, 0));
    let mut remote = reader.remote(&id("a"), None).unwrap();
    assert_eq!(tag(now(remote.next()).unwrap().unwrap()), 0);
    assert!(holder.probe.bytes_read.load(SeqCst) < 600);
    assert_eq!(now(remote.count()), 2);
    assert_eq!(holder.place(&id("a")), "disk");
}

#[test]
fn holders_are_tried_by_nearness_and_none_left_is_absent() {
    let cluster = Cluster::default();
    let reader = cluster.join_at("h1", "r1", NodeRole::Executor);
    let holders = [
        cluster.join_at("h1", "r1", NodeRole::Executor),
        cluster.join_at("h2", "r1", NodeRole::Executor),
        cluster.join_at("h3", "r2", NodeRole::Executor),
        cluster.join_at("h1", "r1", NodeRole::Fallback),
    ];
    for holder in &holders {
        holder.store(&id("a"), MEMORY_ONLY, &[10]);
        cluster.wire.tamper(holder, corrupt_from::<0>);
    }
    assert!(reader.remote(&id("a"), None).is_none());
    assert_eq!(cluster.wire.take_calls(), holders.each_ref().map(|node| node.id().clone()));
}

#[test]
fn locations_are_read_again_after_some_failures_and_before_giving_up() {
    for (failures_before_location_refresh, calls) in [(2, 3), (5, 5)] {
        let cluster = Cluster::default();
        let settings =
            ReplicationSettings { failures_before_location_refresh, ..Default::default() };
        let (reader, near) = (cluster.join(|n| n.replication(settings)), cluster.join(|n| n));
        let far = [(); 4].map(|()| cluster.join_at("far", "", NodeRole::Executor));
        for holder in &far {
            holder.store(&id("a"), MEMORY_ONLY, &[10]);
            cluster.wire.tamper(holder, corrupt_from::<0>);
        }
        let late = near.manager.clone();
        let put = move || assert!(late.put(id("a"), MEMORY_ONLY, codec(), &[]).unwrap());
        cluster.wire.before_next_call(put);
        assert_eq!(reader.remote(&id("a"), None).unwrap().holder(), near.id());
        assert_eq!(cluster.wire.take_calls().len(), calls);
    }
}

#[test]
fn a_file_that_is_damaged_part_way_is_forgotten_and_the_rest_comes_from_a_replica() {
    let (cluster, [holder, replica]) = Cluster::of();
    holder.store_replicated(&id("a"), StorageLevel::DISK_ONLY_2, &[10; 3]);
    let mut bytes = fs::read(&holder.files()[0]).unwrap();
    bytes[15] ^= 1;
    fs::write(&holder.files()[0], bytes).unwrap();
    assert_eq!(holder.remote_tags(&id("a"), Some(&holder)).unwrap(), [0, 1, 2]);
    assert_eq!(cluster.holders(&id("a")), ids([&replica]));
}

#[test]
fn the_first_choice_may_hold_the_block_unreported_or_not_at_all() {
    let (_cluster, [holder, other, reader]) = Cluster::of();
    let creation = now(holder.create_unreported(id("a"), MEMORY_ONLY, codec())).unwrap();
    let Creation::New(writer) = creation else { panic!("it exists") };
    // Its writer is not waited for.
    assert!(reader.remote(&id("a"), Some(&holder)).is_none());
    writer.finish().unwrap();
    assert!(reader.remote(&id("a"), None).is_none());
    assert_eq!(reader.remote_tags(&id("a"), Some(&holder)).unwrap(), Vec::<u8>::new());

    holder.store(&id("b"), MEMORY_ONLY, &[10]);
    assert_eq!(reader.remote(&id("b"), Some(&other)).unwrap().holder(), holder.id());
    let from = |node: &Node| now(reader.get_from(node.id(), BlockPart::whole(id("b")), codec()));
    assert!(from(&other).unwrap().is_none());
    assert!(from(&holder).unwrap().is_some());
}

#[test]
fn a_stream_that_breaks_goes_on_from_a_replica() {
    for fault in [corrupt_from::<2>, cut_after_one] {
        let (cluster, [holder, replica]) = Cluster::of();
        holder.store_replicated(&id("a"), StorageLevel::MEMORY_ONLY_2, &[10; 4]);
        cluster.wire.tamper(&holder, fault);
        let reader = cluster.join(|node| node);
        let mut remote = reader.remote(&id("a"), Some(&holder)).unwrap();
        assert_eq!(remote.holder(), holder.id());
        let found: Vec<_> = now((&mut remote).map_ok(tag).try_collect()).unwrap();
        assert_eq!((found, remote.holder()), (vec![0, 1, 2, 3], replica.id()));
    }
}

#[test]
fn a_stream_never_goes_on_from_another_computation() {
    let (cluster, [holder, other, reader]) = Cluster::of();
    holder.store(&id("a"), MEMORY_ONLY, &[10; 4]);
    other.store(&id("a"), MEMORY_ONLY, &[20; 2]);
    cluster.wire.tamper(&holder, corrupt_from::<1>);
    let error = reader.remote_tags(&id("a"), Some(&holder)).unwrap_err();
    assert!(error.is_block_lost() && error.to_string().contains("checksum"), "{error}");

    cluster.wire.tamper(&holder, corrupt_from::<0>);
    assert_eq!(reader.remote_tags(&id("a"), Some(&holder)).unwrap(), [0, 1]);
}

#[test]
fn a_block_that_cannot_be_encoded_is_absent_to_others_but_kept() {
    let (cluster, [holder, reader]) = Cluster::of();
    holder.put(id("a"), MEMORY_ONLY, Arc::new(NoEncoding), &[chunk(7, 10)]).unwrap();
    assert!(reader.remote(&id("a"), None).is_none());
    assert_eq!(tags(&holder.reader(&id("a"))), [7]);
    assert_eq!(cluster.holders(&id("a")), ids([&holder]));
}

#[test]
fn only_broadcast_pieces_wait_for_a_turn_to_be_streamed() {
    let cluster = Cluster::default();
    let node = cluster.join(|node| node.max_uploads(1));
    let piece = BlockId::broadcast_piece(0, 0);
    node.store(&piece, MEMORY_ONLY, &[10; 2]);
    node.store(&rdd(0, 0), MEMORY_ONLY, &[10; 2]);
    let first = node.remote(&piece, None);
    let nested = [(); 3].map(|()| node.remote(&rdd(0, 0), None));
    assert!(nested.iter().all(Option::is_some));

    let second = waiting(node.get_remote(BlockPart::whole(piece), codec(), None));
    drop(first);
    assert!(now(second).unwrap().is_some());
}

#[test]
fn a_leaving_node_takes_only_what_running_tasks_need_and_still_serves() {
    let (_cluster, [node, reader]) = Cluster::of();
    node.store(&rdd(0, 0), MEMORY_ONLY, &[10]);
    node.start_leaving();
    assert!(node.is_leaving() && !reader.is_leaving());
    let refused = now(node.create(rdd(0, 1), MEMORY_ONLY, codec()));
    assert!(matches!(refused, Err(StorageError::Leaving)));
    assert!(matches!(now(node.create(rdd(0, 0), MEMORY_ONLY, codec())), Ok(Creation::Exists(_))));
    for name in ["broadcast_0", "taskresult_0", "shuffle_0_0_0.data"] {
        assert!(node.store(&name.parse().unwrap(), MEMORY_ONLY, &[10]));
    }
    assert_eq!(reader.remote_tags(&rdd(0, 0), None).unwrap(), [0]);
}

#[test]
fn ids_travel_as_text_and_as_bytes() {
    let node = BlockManagerId::unique();
    assert_eq!(node.to_string().parse::<BlockManagerId>().unwrap(), node);
    assert!("BlockManagerId(1)".parse::<BlockManagerId>().is_err());

    let block = id("../up");
    assert_eq!(serial::from_bytes::<BlockId>(&serial::to_bytes(&block).unwrap()).unwrap(), block);
    assert!(serial::from_bytes::<BlockId>(&serial::to_bytes("test_../up").unwrap()).is_err());
}
