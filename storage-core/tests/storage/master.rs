use std::sync::Arc;

use charcloth_storage_core::*;

use crate::support::*;

fn two_nodes() -> (Arc<dyn Master>, [Node; 2]) {
    let master: Arc<dyn Master> = Arc::new(BlockManagerMaster::default());
    let node = |()| Node::from(BlockManager::builder().memory(100).master(master.clone()));
    let nodes = [(); 2].map(node);
    (master, nodes)
}

#[test]
fn the_master_knows_holders_sizes_and_free_memory() {
    let (master, [x, y]) = two_nodes();
    let memory = |node: &Node| now(master.memory_status()).unwrap()[node.id()];
    x.store(&id("a"), MEMORY_ONLY, &[30]);
    y.store(&id("a"), DISK_ONLY, &[30]);
    let holders = [&x, &y].map(|node| (node.id().clone(), node.status(&id("a")).unwrap()));
    assert_eq!(now(master.block_status(&id("a"), false)).unwrap(), holders.into());
    assert_eq!([memory(&x).free, memory(&y).free], [70, 100]);

    now(master.remove_block(&id("a"))).unwrap();
    assert_eq!(memory(&x), MemoryStatus { total: 100, free: 100 });
    x.assert_empty();
    y.assert_empty();
}

#[test]
fn an_unreported_block_is_found_only_by_asking_the_nodes() {
    let (master, [node, _]) = two_nodes();
    let Ok(Creation::New(writer)) = now(node.create_unreported(id("a"), MEMORY_ONLY, codec()))
    else {
        panic!("the block must be new");
    };
    writer.finish().unwrap();
    assert!(now(master.locations(&id("a"))).unwrap().is_empty());
    now(master.remove_block(&id("a"))).unwrap();
    for (ask_nodes, found) in [(false, 0), (true, 1)] {
        assert_eq!(now(master.block_status(&id("a"), ask_nodes)).unwrap().len(), found);
        assert_eq!(now(master.matching_blocks(&|_| true, ask_nodes)).unwrap().len(), found);
    }
}

#[test]
fn removing_an_rdd_waits_until_its_blocks_and_no_others_are_gone_everywhere() {
    let (master, [x, y]) = two_nodes();
    x.store(&rdd(1, 0), MEMORY_ONLY, &[10]);
    x.store(&rdd(11, 0), MEMORY_ONLY, &[10]);
    y.store(&rdd(1, 1), DISK_ONLY, &[10]);
    let reader = x.reader(&rdd(1, 0));

    let removal = waiting(master.remove_rdd(1));
    assert!(y.files().is_empty());
    drop(reader);
    now(removal).unwrap();
    assert_eq!(now(master.matching_blocks(&|_| true, true)).unwrap(), [rdd(11, 0)].into());
}

#[test]
fn a_cancelled_removal_of_an_rdd_still_happens() {
    let node = Node::new(100);
    node.store(&rdd(1, 0), MEMORY_ONLY, &[10]);
    let reader = node.reader(&rdd(1, 0));
    drop(waiting(node.remove_rdd(1)));
    drop(reader);
    node.assert_empty();
}

#[test]
fn a_node_that_stops_leaves_the_master() {
    let (master, [x, y]) = two_nodes();
    x.store(&id("a"), MEMORY_ONLY, &[10]);
    let _reader = x.reader(&id("a"));
    drop(x);
    assert!(now(master.locations(&id("a"))).unwrap().is_empty());
    assert!(now(master.memory_status()).unwrap().keys().eq([y.id()]));
}

#[test]
fn nodes_of_one_master_never_share_an_rdd_id() {
    let (_, [x, y]) = two_nodes();
    assert_eq!([x.new_rdd_id(), y.new_rdd_id(), x.new_rdd_id()], [0, 1, 2]);
}
