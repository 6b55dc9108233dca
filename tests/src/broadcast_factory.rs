//! The conformance suite for [`BroadcastFactory`].

use std::sync::Arc;

use bytes::Bytes;
use charcloth_broadcast::{
    Broadcast, BroadcastDescriptor, BroadcastFactory, BroadcastManager, BroadcastSettings,
};
use charcloth_storage_core::BlockManager;
use proptest::prelude::RngExt;

use crate::blocks::bytes;
use crate::rule::{on_threads, rule, wait};
use crate::{for_seeds, pick};

/// Gives each of several new factories to a driver and two executors, and panics unless all get
/// back what is published, and nothing is left once it is destroyed. Settings are random, memory
/// may be short, and calls are polled outside any runtime.
pub fn check<F: BroadcastFactory + 'static>(new_factory: impl Fn() -> F) {
    for_seeds(12, |rng| {
        let factory = Arc::new(new_factory());
        let builder = || BlockManager::builder().memory(4000);
        let driver = builder().build().unwrap();
        let executor = || builder().peer_of(&driver).build().unwrap();
        let nodes = [driver.clone(), executor(), executor()];
        let settings = BroadcastSettings {
            block_size: pick(rng, &[300, 1000, 4 << 20]),
            compress: rng.random(),
            checksum: rng.random(),
        };
        let manager = BroadcastManager::new(driver.clone(), settings, factory.clone());
        let fetch = |node: usize, wanted: &BroadcastDescriptor| {
            wait(factory.fetch(&nodes[node % nodes.len()], wanted))
        };
        let read = |node, (broadcast, value): &(Broadcast<Bytes>, Bytes)| {
            let found = fetch(node, &broadcast.descriptor().unwrap()).unwrap();
            assert!(found == *value, "node {node} misread {} bytes, {settings:?}", value.len());
        };

        let [first, second, third] = rule("any bytes can be published, even none", || {
            [(); 3].map(|()| bytes(rng, 3000)).map(|value| {
                (wait(manager.broadcast_serialized_only(Arc::new(value.clone()))).unwrap(), value)
            })
        });
        rule("every node fetches the bytes that were published, the driver too", || {
            for node in [1, 0, 2, 1] {
                read(node, &second);
                read(node, &first);
            }
        });
        rule("several nodes may fetch at once", || on_threads(|node| read(node, &third)));
        rule("a node can fetch again after an unpersist", || {
            wait(first.0.unpersist()).unwrap();
            read(2, &first);
        });
        rule("a destroyed broadcast cannot be fetched, and the others still can", || {
            let descriptor = first.0.descriptor().unwrap();
            wait(first.0.destroy()).unwrap();
            assert!((0..nodes.len()).all(|node| fetch(node, &descriptor).is_err()));
            read(1, &third);
        });
        rule("withdrawing twice, or what was never published, does nothing", || {
            [first.0.id(), u64::MAX].into_iter().for_each(|id| factory.withdraw(id));
            read(2, &second);
        });
        rule("the blocks that a factory stores are named for their broadcast", || {
            [second, third].iter().for_each(|(broadcast, _)| wait(broadcast.destroy()).unwrap());
            assert_eq!(wait(driver.master().matching_blocks(&|_| true, true)).unwrap(), [].into());
        });
    });
}
