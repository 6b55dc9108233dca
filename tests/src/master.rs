//! The conformance suite for [`Master`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use charcloth_storage_core::{
    BlockId, BlockManager, BlockManagerId, BlockStatus, Creation, Master, MemoryStatus, NodeRole,
    StorageLevel,
};
use futures::FutureExt;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::blocks::{SectionCodec, Sections, block_id, node_info};
use crate::rule::{on_threads, rule, wait};
use crate::{for_seeds, pick};

/// Has nodes join each of several new masters, store and evict blocks, and stop. Panics unless the
/// master's answers are always true of the nodes, and its removals reach just what they should.
pub fn check<M: Master + 'static>(new_master: impl Fn() -> M) {
    for_seeds(12, |rng| {
        let master: Arc<dyn Master> = Arc::new(new_master());
        rule("no RDD id or broadcast id is given out twice", || {
            let ids = on_threads(|_| [(); 50].map(|()| master.new_rdd_id())).concat();
            assert_eq!(BTreeSet::from_iter(&ids).len(), ids.len());
            let ids = on_threads(|_| [(); 50].map(|()| master.new_broadcast_id())).concat();
            assert_eq!(BTreeSet::from_iter(&ids).len(), ids.len());
        });
        let ids = [(); 5].map(|()| block_id(rng));
        let nodes = [(); 3].map(|()| join(&master));
        let mut cluster = Cluster { master, nodes, ids, copies: BTreeMap::new() };
        for _ in 0..50 {
            let id = pick(rng, &cluster.ids);
            cluster.step(&id, rng);
            cluster.ids.iter().for_each(|id| cluster.check_holders(id));
            cluster.check_matches(id);
            cluster.check_memory();
        }
    });
}

/// For a master that keeps its nodes' places and roles, and does not leave that to the trait's
/// defaults. Panics unless it gives them back, and orders a block's holders by them.
pub fn check_topology<M: Master + 'static>(new_master: impl Fn() -> M) {
    for_seeds(12, |rng| {
        let (master, id): (Arc<dyn Master>, _) = (Arc::new(new_master()), block_id(rng));
        let mut infos = BTreeMap::new();
        let nodes = [(); 6].map(|()| {
            let builder = BlockManager::builder().master(master.clone());
            let info = node_info(rng);
            let node = builder.node_info(info.clone()).build().unwrap();
            node.put(id.clone(), StorageLevel::MEMORY_ONLY, Arc::new(SectionCodec), &[]).unwrap();
            infos.insert(node.id().clone(), info);
            node
        });
        rule("nodes gives each running node's latest place and role", || {
            nodes[0].stop();
            infos.remove(nodes[0].id());
            nodes[1].start_leaving();
            infos.get_mut(nodes[1].id()).unwrap().role = NodeRole::Leaving;
            assert_eq!(wait(master.nodes()).unwrap(), infos);
        });
        rule("nearest_locations gives every holder: same host, same rack, then the rest", || {
            for (reader, here) in &infos {
                let mut found = wait(master.nearest_locations(&id, reader)).unwrap();
                assert!(found.is_sorted_by_key(|holder| here.distance(&infos[holder])));
                found.sort();
                assert!(found.iter().eq(infos.keys()));
            }
        });
    });
}

/// A node small enough to evict, so that blocks are reported again with other sizes.
fn join(master: &Arc<dyn Master>) -> Arc<BlockManager> {
    BlockManager::builder().memory(60).master(master.clone()).build().unwrap()
}

struct Cluster {
    master: Arc<dyn Master>,
    nodes: [Arc<BlockManager>; 3],
    ids: [BlockId; 5],
    /// The blocks that each node should hold, and whether they were reported.
    copies: BTreeMap<(usize, BlockId), bool>,
}

impl Cluster {
    fn step(&mut self, id: &BlockId, rng: &mut TestRng) {
        let node = rng.random_range(0..self.nodes.len());
        match (rng.random_range(0..14), id.group()) {
            (0, _) => {
                self.nodes[node] = join(&self.master);
                self.copies.retain(|copy, _| copy.0 != node);
            }
            (1, _) => {
                self.nodes[node].discard_block(id);
                self.copies.remove(&(node, id.clone()));
            }
            (2, _) => rule("remove_block reaches just the nodes that reported the block", || {
                wait(self.master.remove_block(id)).unwrap();
                self.copies.retain(|copy, reported| copy.1 != *id || !*reported);
                self.assert_copies();
            }),
            (3 | 4, Some(group)) => rule("remove_group waits for all but the spared node", || {
                let spared = pick(rng, &[None, Some((node + 1) % self.nodes.len())]);
                let reader = wait(self.nodes[node].get(id)).unwrap();
                let mut removal =
                    self.master.remove_group(group, spared.map(|node| self.nodes[node].id()));
                if reader.is_some() {
                    assert!((&mut removal).now_or_never().is_none(), "{id} still had a reader");
                }
                drop(reader);
                wait(removal).unwrap();
                self.copies
                    .retain(|copy, _| copy.1.group() != Some(group) || Some(copy.0) == spared);
                self.assert_copies();
            }),
            (5, Some(group)) => {
                rule("discard_group reaches every node, and waits for none", || {
                    let reader = wait(self.nodes[node].get(id)).unwrap();
                    wait(self.master.discard_group(group)).unwrap();
                    drop(reader);
                    self.copies.retain(|copy, _| copy.1.group() != Some(group));
                    self.assert_copies();
                })
            }
            _ => self.store(node, id, rng),
        }
    }

    fn store(&mut self, node: usize, id: &BlockId, rng: &mut TestRng) {
        let (manager, reported) = (&self.nodes[node], rng.random_bool(0.8));
        let (level, codec) = (StorageLevel::MEMORY_AND_DISK, Arc::new(SectionCodec));
        let creation = match reported {
            true => wait(manager.create(id.clone(), level, codec)),
            false => wait(manager.create_unreported(id.clone(), level, codec)),
        };
        if let Creation::New(mut writer) = creation.unwrap() {
            writer.push(Arc::new(Sections::random(rng, 20))).unwrap();
            writer.finish().unwrap();
            self.copies.insert((node, id.clone()), reported);
        }
    }

    fn assert_copies(&self) {
        for (index, node) in self.nodes.iter().enumerate() {
            for id in &self.ids {
                let expected = self.copies.contains_key(&(index, id.clone()));
                assert_eq!(node.status(id).is_some(), expected, "whether node {index} holds {id}");
            }
        }
    }

    /// The copies that the master should know of, or find by asking the nodes.
    fn known(&self, ask_nodes: bool) -> Vec<(&BlockId, &BlockManagerId, BlockStatus)> {
        let known = self.copies.iter().filter(|(_, reported)| ask_nodes || **reported);
        let known = known.map(|((node, id), _)| (id, &self.nodes[*node]));
        known.map(|(id, node)| (id, node.id(), node.status(id).expect("a stored block"))).collect()
    }

    fn check_holders(&self, id: &BlockId) {
        let holders = |ask_nodes| {
            let copies = self.known(ask_nodes).into_iter().filter(|copy| copy.0 == id);
            BTreeMap::from_iter(copies.map(|(_, node, status)| (node.clone(), status)))
        };
        rule("locations are the running nodes that reported the block and still hold it", || {
            let mut found = wait(self.master.locations(id)).unwrap();
            found.sort();
            assert_eq!(found, Vec::from_iter(holders(false).into_keys()), "{id}");
        });
        rule("block_status is each holder's last report, or its answer if it is asked", || {
            for ask_nodes in [false, true] {
                let found = wait(self.master.block_status(id, ask_nodes)).unwrap();
                assert_eq!(found, holders(ask_nodes), "{id}, ask_nodes: {ask_nodes}");
            }
        });
    }

    fn check_matches(&self, unwanted: BlockId) {
        let filter = move |id: &BlockId| *id != unwanted;
        rule("matching_blocks finds reported blocks, and the rest if it asks the nodes", || {
            for ask_nodes in [false, true] {
                let ids = self.known(ask_nodes).into_iter().map(|copy| copy.0.clone());
                let found = wait(self.master.matching_blocks(&filter, ask_nodes)).unwrap();
                assert_eq!(found, ids.filter(&filter).collect(), "ask_nodes: {ask_nodes}");
            }
        });
    }

    fn check_memory(&self) {
        let expected = self.nodes.iter().map(|node| {
            let copies = self.known(false).into_iter().filter(|copy| copy.1 == node.id());
            let (total, used) = (node.max_memory(), copies.map(|copy| copy.2.memory_size));
            (node.id().clone(), MemoryStatus { total, free: total - used.sum::<u64>() })
        });
        rule("a running node's free memory is its total less its reported blocks", || {
            assert_eq!(wait(self.master.memory_status()).unwrap(), expected.collect());
        });
    }
}
