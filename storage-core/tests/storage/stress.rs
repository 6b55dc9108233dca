use std::sync::Arc;
use std::time::Duration;

use charcloth_storage_core::*;
use tokio::task::JoinSet;

use crate::support::*;

const RDDS: u32 = 4;

/// Reads, fills and removes overlapping partitions, each of which always has the same content.
async fn client(manager: Arc<BlockManager>, mut seed: u32) {
    let levels = [MEMORY_ONLY, MEMORY_AND_DISK, StorageLevel::MEMORY_AND_DISK_SER, DISK_ONLY];
    let mut random = |bound| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 16) % bound
    };
    for _ in 0..1000 {
        let (owner, partition) = (random(RDDS), random(4));
        let id = rdd(owner, partition);
        let first = (owner * 40 + partition * 10) as u8;
        let expected = first..first + 2 * partition as u8;
        match random(20) {
            0 => manager.discard_rdd(owner),
            1 => manager.remove_rdd(owner).await,
            2 => manager.remove_block(&id).await,
            _ => {
                let compute = || expected.clone().map(|tag| Ok::<_, StorageError>(chunk(tag, 50)));
                let level = levels[random(4) as usize];
                let chunks = manager.get_or_compute(id, level, codec(), compute).await.unwrap();
                tokio::task::yield_now().await;
                assert!(chunks.map(|chunk| tag(chunk.unwrap())).eq(expected));
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_clients_get_the_right_chunks_and_leak_nothing() {
    let node = Node::from(BlockManager::builder().memory(600).unroll_threshold(60));
    let clients: JoinSet<_> = (0..8).map(|seed| client(node.manager.clone(), seed)).collect();
    tokio::time::timeout(Duration::from_secs(120), clients.join_all()).await.unwrap();

    let memory = node.master().memory_status().await.unwrap()[node.id()];
    assert_eq!(memory.total - memory.free, node.memory_used());
    (0..RDDS).for_each(|rdd| node.discard_rdd(rdd));
    node.assert_empty();
}

#[test]
fn readers_writers_and_errors_can_move_between_threads() {
    fn owned<T: Send + Sync + 'static>(value: T) -> T {
        value
    }
    let node = Node::new(100);
    let writer = owned(node.writer(&id("a"), DISK_ONLY));
    let reader = owned(std::thread::spawn(|| writer.finish()).join().unwrap());
    assert!(reader.unwrap().unwrap().is_empty());
}
