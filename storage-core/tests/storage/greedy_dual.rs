use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use charcloth_storage_core::*;

use crate::support::*;

fn store(policy: &mut GreedyDualSize, name: &str, size: u64, millis: u64) {
    policy.stored_at_cost(&id(name), size, Duration::from_millis(millis));
}

fn victims(policy: &GreedyDualSize) -> Vec<BlockId> {
    policy.victims().cloned().collect()
}

#[test]
fn the_least_cost_per_byte_goes_first_and_then_the_least_recently_used() {
    let mut policy = GreedyDualSize::default();
    store(&mut policy, "costly", 100, 50);
    store(&mut policy, "read", 100, 10);
    store(&mut policy, "unread", 200, 20);
    store(&mut policy, "bulky", 1000, 60);
    policy.used(&id("read"));
    assert_eq!(victims(&policy), ["bulky", "unread", "read", "costly"].map(id));
}

#[test]
fn a_costly_block_that_nobody_reads_goes_in_the_end() {
    let mut policy = GreedyDualSize::default();
    store(&mut policy, "costly", 128, 10);
    let outlasted = (0..100).position(|_| {
        store(&mut policy, "cheap", 128, 1);
        let victim = victims(&policy).remove(0);
        policy.removed(&victim);
        victim == id("costly")
    });
    assert_eq!(outlasted, Some(9));
}

#[test]
fn unpersisting_a_costly_block_does_not_age_the_others() {
    let mut policy = GreedyDualSize::default();
    for (name, millis) in [("cheap", 1), ("middling", 10), ("costly", 1000)] {
        store(&mut policy, name, 100, millis);
    }
    policy.removed(&id("costly"));
    policy.used(&id("cheap"));
    assert_eq!(victims(&policy), ["cheap", "middling"].map(id));
}

/// Notes the costs of one block.
struct Recording(Option<BlockId>, Arc<Mutex<Vec<Duration>>>);

impl EvictionPolicy for Recording {
    fn stored(&mut self, id: &BlockId, _: u64) {
        self.0 = Some(id.clone());
    }

    fn stored_at_cost(&mut self, id: &BlockId, size: u64, cost: Duration) {
        self.1.lock().unwrap().push(cost);
        self.stored(id, size);
    }

    fn used(&mut self, _: &BlockId) {}

    fn removed(&mut self, _: &BlockId) {
        self.0 = None;
    }

    fn victims(&self) -> Box<dyn Iterator<Item = &BlockId> + '_> {
        Box::new(self.0.iter())
    }
}

#[test]
fn a_block_costs_the_time_that_its_writer_was_open_also_when_it_comes_back_from_disk() {
    let (costs, work) = (Arc::new(Mutex::default()), Duration::from_millis(5));
    let policy = Box::new(Recording(None, costs.clone()));
    let node = Node::from(BlockManager::builder().memory(100).eviction_policy(policy));
    let mut writer = node.writer(&id("a"), MEMORY_AND_DISK);
    thread::sleep(work);
    writer.push(chunk(0, 100)).unwrap();
    writer.finish().unwrap();
    assert!(node.execution_memory().try_acquire(100, 0));
    node.reader(&id("a"));
    let costs = costs.lock().unwrap().clone();
    assert!(costs[0] >= work && costs == [costs[0]; 2], "{costs:?}");
}
