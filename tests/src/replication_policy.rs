//! The conformance suite for [`ReplicationPolicy`].

use std::sync::Arc;

use charcloth_storage_core::{
    BlockManager, BlockManagerId, NodeInfo, Peer, ReplicationPolicy, StorageLevel,
};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::blocks::{SectionCodec, block_id, chunks, content, node_info};
use crate::for_seeds;
use crate::rule::{rule, wait};

/// Has each of several new policies order random peers, and then place real blocks. Panics unless
/// it keeps every peer and always gives the same order. That order is the policy's own business.
pub fn check<P: ReplicationPolicy + 'static>(new_policy: impl Fn() -> P) {
    for_seeds(12, |rng| {
        let policy = Arc::new(new_policy());
        for _ in 0..20 {
            check_order(&*policy, rng);
        }
        rule("a block gets the copies that its level asks for", || check_copies(policy, rng));
    });
}

fn check_order(policy: &dyn ReplicationPolicy, rng: &mut TestRng) {
    let (block, sender) = (block_id(rng), node_info(rng));
    let mut peers = Vec::from_iter((0..rng.random_range(0..8)).map(|_| peer(node_info(rng), rng)));
    let prioritized = |mut peers: Vec<Peer>| {
        policy.prioritize(&block, &sender, &mut peers);
        peers
    };
    let order = rule("every peer is kept, once and unchanged", || {
        let order = prioritized(peers.clone());
        assert!(peers.iter().all(|peer| order.contains(peer)), "{peers:?} became {order:?}");
        order
    });
    rule("the order depends only on the block, the sender and which peers there are", || {
        assert_eq!(prioritized(peers.clone()), order, "{block}");
        peers.reverse();
        assert_eq!(prioritized(peers), order, "{block}");
    });
}

/// Its id comes from the seed too, so that a failure replays.
fn peer(info: NodeInfo, rng: &mut TestRng) -> Peer {
    let id = format!("BlockManagerId({:032x})", rng.random::<u128>());
    Peer { id: id.parse::<BlockManagerId>().unwrap(), info }
}

fn check_copies(policy: Arc<dyn ReplicationPolicy>, rng: &mut TestRng) {
    let sender = BlockManager::builder().replication_policy(policy).build().unwrap();
    let join = |()| BlockManager::builder().peer_of(&sender).node_info(node_info(rng)).build();
    let _peers = [(); 3].map(join).map(Result::unwrap);
    for copies in 1..=5 {
        let (id, level) = (block_id(rng), StorageLevel::new(false, true, false, true, copies));
        sender
            .put(id.clone(), level.unwrap(), Arc::new(SectionCodec), &chunks(&content(rng, 20)))
            .unwrap();
        wait(sender.replicate(&id));
        let holders = wait(sender.master().locations(&id)).unwrap();
        assert_eq!(holders.len(), usize::from(copies.min(4)));
        wait(sender.master().remove_block(&id)).unwrap();
    }
}
