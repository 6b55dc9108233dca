use std::sync::Arc;
use std::thread;

use charcloth_storage_core::{BlockManagerId, BlockPart, Master, StorageError, StorageLevel};
use futures::future::join;
use futures::{FutureExt, StreamExt};

use crate::support::*;

#[test]
fn blocks_of_any_shape_travel_between_any_two_nodes() {
    let (cluster, [a, b]) = Cluster::with(|settings| settings.max_message_size = 4096);
    let nodes = [cluster.driver.blocks(), &a.blocks, &b.blocks];
    let shapes =
        [vec![], vec![vec![]], content(&[0, 1, 40_000, 1_500_000, 7]), content(&[50; 500])];
    for (rdd, (holder, level)) in
        nodes.iter().zip(["MEMORY_ONLY", "DISK_ONLY", "OFF_HEAP"]).enumerate()
    {
        for (partition, shape) in shapes.iter().enumerate() {
            let name = format!("rdd_{rdd}_{partition}");
            store(holder, &name, level.parse().unwrap(), shape);
            assert!(
                nodes.iter().all(|reader| read(reader, &name).as_ref() == Some(shape)),
                "{name}"
            );
        }
    }
    assert_eq!(read(&a, "rdd_9_9"), None);
}

#[test]
fn only_the_wanted_chunks_and_sections_travel() {
    let (_cluster, [holder, reader]) = Cluster::of();
    let chunk = |n| vec![Some(noise(n)), Some(noise(n + 1))];
    store(&holder, "rdd_0_0", StorageLevel::MEMORY_ONLY, &vec![chunk(10), chunk(20), chunk(30)]);
    let part = BlockPart { id: id("rdd_0_0"), chunks: Some(vec![2, 0]), sections: Some(vec![1]) };
    let expected = vec![vec![None, Some(noise(31))], vec![None, Some(noise(11))]];
    assert_eq!(read_part(&reader, part), Some(expected));
    assert_eq!(holder.bytes_served(), 42);
}

#[test]
fn stalled_readers_hold_up_no_other_and_unlock_the_block_when_they_go() {
    let (cluster, [holder, reader]) = Cluster::of();
    let large = vec![vec![Some(noise(1 << 20))]; 32];
    store(&holder, "rdd_0_0", StorageLevel::MEMORY_ONLY, &large);
    store(&holder, "rdd_0_1", StorageLevel::MEMORY_ONLY, &content(&[10]));
    let open = || reader.get_remote(BlockPart::whole(id("rdd_0_0")), Arc::new(Verbatim), None);
    let stalled = [(); 6].map(|()| block_on(open()).unwrap().unwrap());
    assert_eq!(read(&reader, "rdd_0_1"), Some(content(&[10])));
    assert!(holder.bytes_served() < 6 * (16 << 20), "the block was not streamed");

    drop(stalled);
    block_on(cluster.driver.master().remove_rdd(0)).unwrap();
    assert_eq!(holder.memory_used(), 0);
}

#[test]
fn a_read_goes_on_from_a_replica_when_its_holder_exits_and_otherwise_is_lost() {
    for level in [StorageLevel::MEMORY_ONLY_2, StorageLevel::MEMORY_ONLY] {
        let (cluster, [holder, _replica]) = Cluster::of();
        store(&holder, "rdd_0_0", level, &vec![vec![Some(noise(1 << 20))]; 24]);
        let (part, reader) = (BlockPart::whole(id("rdd_0_0")), cluster.driver.blocks());
        let chunks = block_on(reader.get_remote(part, Arc::new(Verbatim), Some(holder.id())));
        holder.stop();
        holder.exit().unwrap();
        let chunks: Vec<_> = block_on(chunks.unwrap().unwrap().collect());
        match chunks.last().unwrap() {
            Ok(_) => assert_eq!((chunks.len(), level.replication()), (24, 2)),
            Err(error) => assert!(error.is_block_lost() && level.replication() == 1, "{error}"),
        }
    }
}

#[test]
fn replicas_go_to_executors_and_the_master_knows_of_them_at_once() {
    let (cluster, [a, b, c]) = Cluster::of();
    for (name, sizes) in [("rdd_0_0", &[][..]), ("rdd_0_1", &[3_000_000, 5, 3_000_000])] {
        put(&a, name, StorageLevel::DISK_ONLY_3, &content(sizes));
        block_on(a.replicate(&id(name)));
        assert_eq!(cluster.holders(name), ids([&a, &b, &c]));
        a.discard_block(&id(name));
        assert!(read(&a, name) == Some(content(sizes)));
    }
}

#[test]
fn two_executors_that_replicate_one_block_to_each_other_both_finish() {
    let (cluster, [a, b]) = Cluster::of();
    for name in (0..10).map(|partition| format!("rdd_0_{partition}")) {
        let replicate = async |node: &Node| {
            put(node, &name, StorageLevel::MEMORY_ONLY_2, &content(&[500_000; 3]));
            node.replicate(&id(&name)).await;
        };
        block_on(join(replicate(&a), replicate(&b)));
        eventually(|| cluster.holders(&name) == ids([&a, &b]));
    }
}

#[test]
fn the_masters_queries_and_removals_reach_every_executor_from_any_node() {
    let (cluster, [a, b]) = Cluster::of();
    for name in ["rdd_0_0", "rdd_1_0", "test_x"] {
        store(&a, name, StorageLevel::MEMORY_ONLY, &content(&[10]));
    }
    let master = b.master();
    let status = [(a.id().clone(), a.status(&id("test_x")).unwrap())].into();
    for ask_nodes in [false, true] {
        assert_eq!(block_on(master.block_status(&id("test_x"), ask_nodes)).unwrap(), status);
        let found = block_on(master.matching_blocks(&|id| id.rdd() == Some(1), ask_nodes));
        assert_eq!(found.unwrap(), [id("rdd_1_0")].into());
    }
    assert_eq!(block_on(master.memory_status()).unwrap()[a.id()].free, a.max_memory() - 30);

    let reader = block_on(a.get(&id("rdd_0_0"))).unwrap();
    block_on(master.discard_rdd(0)).unwrap();
    let mut removal = master.remove_rdd(0);
    assert!((&mut removal).now_or_never().is_none());
    block_on(master.discard_rdd(1)).unwrap();
    block_on(master.remove_block(&id("test_x"))).unwrap();
    assert_eq!(cluster.reported(), [id("rdd_0_0")].into());
    drop(reader);
    block_on(removal).unwrap();
    assert_eq!((a.memory_used(), cluster.reported()), (0, [].into()));
}

#[test]
fn a_node_that_is_no_member_is_an_error_that_names_it() {
    let (cluster, [node]) = Cluster::of();
    let stranger = BlockManagerId::unique();
    for asker in [cluster.driver.blocks(), &node.blocks] {
        let error = block_on(asker.transfer().fetch(&stranger, &id("rdd_0_0"))).unwrap_err();
        assert!(matches!(error, StorageError::UnknownNode(node) if node == stranger));
    }
}

#[test]
fn executors_ask_the_driver_only_for_the_pieces_that_no_peer_has_intact() {
    let (cluster, nodes) = Cluster::of::<4>();
    let value = noise(250_000).to_vec();
    let shared =
        block_on(broadcasts(cluster.driver.blocks()).broadcast(Arc::new(value.clone()))).unwrap();
    let read = |node: &Node| {
        let attached = broadcasts(&node.blocks).attach::<Vec<u8>>(shared.descriptor().unwrap());
        assert!(*attached.value().unwrap() == value);
        cluster.call(node, "so that its reports have arrived").unwrap();
    };
    read(&nodes[0]);
    let one_copy = cluster.driver.blocks().bytes_served();
    thread::scope(|scope| nodes.iter().for_each(|node| drop(scope.spawn(|| read(node)))));
    assert_eq!(cluster.driver.blocks().bytes_served(), one_copy);

    let (late, piece) = (cluster.join(echo), format!("broadcast_{}_piece3", shared.id()));
    for node in &nodes {
        block_on(node.remove_block(&id(&piece)));
        store(node, &piece, StorageLevel::MEMORY_ONLY, &content(&[PIECE_SIZE]));
    }
    read(&late);
    assert_eq!(cluster.driver.blocks().bytes_served(), one_copy + PIECE_SIZE as u64);

    block_on(shared.destroy()).unwrap();
    assert!(nodes.iter().all(|node| node.memory_used() == 0));
}
