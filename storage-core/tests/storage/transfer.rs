use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use charcloth_storage_core::*;

use crate::support::*;

fn peers() -> (Node, Node) {
    let holder = Node::new(100);
    let asker = Node::from(BlockManager::builder().peer_of(&holder));
    (holder, asker)
}

/// A transfer that only keeps its node's server.
#[derive(Default)]
struct Listener(OnceLock<BlockServer>);

#[async_trait]
impl BlockTransfer for Listener {
    fn register(&self, _: &BlockManagerId, server: BlockServer) {
        self.0.set(server).unwrap();
    }

    fn unregister(&self, _: &BlockManagerId) {}

    async fn fetch(&self, node: &BlockManagerId, _: &BlockId) -> Result<Option<SerializedBlock>> {
        Err(StorageError::UnknownNode(node.clone()))
    }
}

#[test]
fn a_peer_fetches_a_blocks_sections_from_any_level_and_keeps_no_copy() {
    let (holder, asker) = peers();
    let sections = [[Bytes::from(vec![0; 2])], [Bytes::from(vec![1; 3])]];
    for level in [MEMORY_ONLY, StorageLevel::MEMORY_ONLY_SER, DISK_ONLY] {
        holder.store(&id("a"), level, &[2, 3]);
        assert_eq!(now(asker.transfer().fetch(holder.id(), &id("a"))).unwrap().unwrap(), sections);
        holder.discard_block(&id("a"));
        asker.assert_empty();
    }
}

#[test]
fn a_node_asked_for_a_block_that_it_lacks_corrects_the_master() {
    let (holder, asker) = peers();
    let stale = BlockStatus { level: MEMORY_ONLY, memory_size: 10, disk_size: 0 };
    holder.master().update_block(holder.id(), &id("a"), Some(stale));
    assert_eq!(now(asker.transfer().fetch(holder.id(), &id("a"))).unwrap(), None);
    holder.assert_empty();
}

#[test]
fn fetching_from_a_stopped_node_is_an_error_that_names_it() {
    let (holder, asker) = peers();
    holder.stop();
    let error = now(asker.transfer().fetch(holder.id(), &id("a"))).unwrap_err();
    assert!(matches!(error, StorageError::UnknownNode(node) if node == *holder.id()));
}

#[test]
fn requests_beyond_the_upload_limit_wait_for_a_turn() {
    let listener = Arc::new(Listener::default());
    let node = Node::from(BlockManager::builder().block_transfer(listener.clone()).max_uploads(2));
    let (server, block) = (listener.0.get().unwrap(), id("a"));
    node.store(&block, MEMORY_ONLY, &[10]);

    let [first, _second] = [(); 2].map(|()| now(server.serve(&block)).unwrap().unwrap());
    let third = waiting(server.serve(&block));
    drop(first);
    let _third = now(third).unwrap().unwrap();

    let fourth = waiting(server.serve(&block));
    node.stop();
    assert!(matches!(now(fourth), Err(StorageError::Stopped)));
}

#[test]
fn an_upload_limit_of_zero_is_refused() {
    let error = BlockManager::builder().max_uploads(0).build().unwrap_err();
    assert!(error.to_string().contains("max_uploads"), "{error}");
}
