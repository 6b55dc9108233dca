use charcloth_storage_core::{BlockId, NodeInfo, Peer, RandomReplication, ReplicationPolicy};
use charcloth_tests::replication_policy;

use super::assert_caught;

struct Flawed(fn(&mut [Peer]));

impl ReplicationPolicy for Flawed {
    fn prioritize(&self, _: &BlockId, _: &NodeInfo, peers: &mut [Peer]) {
        self.0(peers);
    }
}

#[test]
fn the_random_policy_conforms() {
    replication_policy::check(|| RandomReplication);
}

#[test]
fn a_flawed_policy_is_caught() {
    let check = |flaw| replication_policy::check(|| Flawed(flaw));
    assert_caught("every peer is kept", || {
        check(|peers| {
            if let Some(favourite) = peers.iter().min_by_key(|peer| &peer.id).cloned() {
                peers.fill(favourite);
            }
        });
    });
    assert_caught("the order depends only on the block", || {
        check(|peers| peers.sort_by_key(|peer| peer.info.host.clone()));
    });
}
