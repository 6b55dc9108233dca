//! The conformance suite for [`BlockTransfer`].

use std::collections::BTreeMap;
use std::sync::Arc;

use charcloth_storage_core::{
    BlockId, BlockManager, BlockManagerId, BlockPart, BlockTransfer, StorageLevel,
};
use futures::future::join_all;

use crate::blocks::{SectionCodec, Sections, block_id, chunks, content, level};
use crate::rule::{rule, wait};
use crate::{for_seeds, pick};

/// Joins three nodes with each of several new transfers, and panics unless they can fetch just what
/// the others hold. Fetches are polled outside any runtime.
pub fn check<T: BlockTransfer + 'static>(new_transfer: impl Fn() -> T) {
    for_seeds(8, |rng| {
        let transfer = Arc::new(new_transfer());
        let builder = || BlockManager::builder().block_transfer(transfer.clone()).max_uploads(2);
        let nodes = [(); 3].map(|()| builder().build().unwrap());
        let fetch = async |node: &BlockManagerId, id: &BlockId| {
            let block = transfer.fetch(node, id).await;
            block.map(|block| block.map(|chunks| Vec::from_iter(chunks.into_iter().map(Sections))))
        };

        // Nodes hold different bytes under one id, so that asking the wrong one shows.
        let ids = [(); 6].map(|()| block_id(rng));
        let mut held = BTreeMap::new();
        for _ in 0..12 {
            let (node, id) = (pick(rng, &[0, 1, 2]), pick(rng, &ids));
            let most = pick(rng, &[20, 20, 100_000]);
            let content = held.entry((node, id.clone())).or_insert(content(rng, most));
            nodes[node].put(id, level(rng), Arc::new(SectionCodec), &chunks(content)).unwrap();
        }
        rule("a block arrives with every chunk and section, the empty ones too", || {
            for ((node, id), content) in &held {
                assert_eq!(wait(fetch(nodes[*node].id(), id)).unwrap().as_ref(), Some(content));
            }
        });
        rule("fetches that overlap each get their own answer, beyond the upload limit too", || {
            let fetches = held.keys().map(|(node, id)| fetch(nodes[*node].id(), id));
            for (found, content) in wait(join_all(fetches)).into_iter().zip(held.values()) {
                assert_eq!(found.unwrap().as_ref(), Some(content));
            }
        });
        rule("a stream has just the chunks and sections that were asked for", || {
            for ((node, id), content) in &held {
                let chunks = (0..content.len()).rev().filter(|&n| !content[n].0.is_empty());
                let chunks = Vec::from_iter(chunks);
                let expected = chunks.iter().map(|&n| vec![content[n].0[0].clone()]).collect();
                let part =
                    BlockPart { id: id.clone(), chunks: Some(chunks), sections: Some(vec![0]) };
                let shipment = wait(transfer.stream(nodes[*node].id(), &part)).unwrap();
                assert_eq!(wait(shipment.unwrap().into_block()).ok(), Some(expected));
            }
        });
        rule("a block that the node does not hold, or no longer does, is None", || {
            for id in &ids {
                nodes[0].discard_block(id);
                assert_eq!(wait(fetch(nodes[0].id(), id)).unwrap(), None, "{id}");
            }
        });
        rule("a stopped or unknown node is an error, and the others still answer", || {
            nodes[1].stop();
            for gone in [nodes[1].id(), &BlockManagerId::unique()] {
                assert!(wait(fetch(gone, &ids[0])).is_err());
            }
            for id in &ids {
                let found = wait(fetch(nodes[2].id(), id)).unwrap();
                assert_eq!(found.as_ref(), held.get(&(2, id.clone())));
            }
        });
    });
}

/// For a transfer that implements `send`. Panics unless replicas arrive whole, and a node that
/// refuses one is told from a node that takes it.
pub fn check_sending<T: BlockTransfer + 'static>(new_transfer: impl Fn() -> T) {
    for_seeds(8, |rng| {
        let transfer = Arc::new(new_transfer());
        let sender = BlockManager::builder().block_transfer(transfer.clone()).build().unwrap();
        let peer =
            |memory| BlockManager::builder().memory(memory).peer_of(&sender).build().unwrap();
        let (roomy, full) = (peer(1 << 30), peer(0));
        let (id, mut content) = (block_id(rng), content(rng, 100_000));
        content.push(Sections(vec!["never empty".into()]));
        let level = StorageLevel::MEMORY_ONLY;
        sender.put(id.clone(), level, Arc::new(SectionCodec), &chunks(&content)).unwrap();
        let send = |to: &BlockManagerId| {
            let shipment = wait(transfer.stream(sender.id(), &BlockPart::whole(id.clone())));
            wait(transfer.send(to, shipment.unwrap().unwrap()))
        };
        rule("a block that is sent is stored whole by the time that send returns", || {
            assert!(send(roomy.id()).unwrap());
            let copy = wait(transfer.fetch(roomy.id(), &id)).unwrap().unwrap();
            assert_eq!(Vec::from_iter(copy.into_iter().map(Sections)), content);
        });
        rule("sending to a full node is false, and to an unknown one an error", || {
            assert!(!send(full.id()).unwrap());
            assert!(send(&BlockManagerId::unique()).is_err());
        });
    });
}
