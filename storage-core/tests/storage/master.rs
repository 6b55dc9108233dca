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
fn blocks_with_neighbouring_numbers_keep_their_own_holders_as_nodes_come_and_go() {
    let (master, [x, y]) = two_nodes();
    let numbers = (0..40).chain(1010..1040).chain([u32::MAX - 1, u32::MAX]);
    let names = |n| [format!("rdd_1_{n}"), format!("shuffle_1_{n}_0.data"), format!("input-1-{n}")];
    let blocks = || numbers.clone().flat_map(|n| names(n).map(|name| (n, name.parse().unwrap())));
    let fill = |node: &Node, every| {
        for (_, id) in blocks().filter(|(n, _)| n % every == 0) {
            node.store(&id, MEMORY_ONLY, &[]);
        }
    };
    fill(&x, 2);
    fill(&y, 3);
    x.stop();
    let z = Node::from(BlockManager::builder().peer_of(&y));
    fill(&z, 5);
    for (n, id) in blocks() {
        let holders = [(&y, 3), (&z, 5)].into_iter().filter(|(_, every)| n % every == 0);
        let mut expected = Vec::from_iter(holders.map(|(node, _)| node.id().clone()));
        expected.sort();
        assert_eq!(now(master.locations(&id)).unwrap(), expected, "{id}");
    }
}
