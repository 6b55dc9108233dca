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
