use async_trait::async_trait;
use charcloth_storage_core::{
    BlockId, BlockManagerId, BlockServer, BlockTransfer, InProcessTransfer, Result, SerializedBlock,
};
use charcloth_tests::block_transfer;

use super::assert_caught;

type Reply = Result<Option<SerializedBlock>>;

/// Changes each reply on its way.
struct Garbled(InProcessTransfer, fn(Reply) -> Reply);

#[async_trait]
impl BlockTransfer for Garbled {
    fn register(&self, node: &BlockManagerId, server: BlockServer) {
        self.0.register(node, server);
    }

    fn unregister(&self, node: &BlockManagerId) {
        self.0.unregister(node);
    }

    async fn fetch(&self, node: &BlockManagerId, id: &BlockId) -> Reply {
        self.1(self.0.fetch(node, id).await)
    }
}

#[test]
fn the_in_process_transfer_conforms() {
    block_transfer::check(InProcessTransfer::default);
    block_transfer::check_sending(InProcessTransfer::default);
}

#[test]
fn a_transfer_that_only_fetches_conforms_but_cannot_send() {
    let fetch_only = || Garbled(InProcessTransfer::default(), |reply| reply);
    block_transfer::check(fetch_only);
    assert_caught("a block that is sent is stored whole", || {
        block_transfer::check_sending(fetch_only);
    });
}

#[test]
fn a_flawed_transfer_is_caught() {
    let check = |garble| block_transfer::check(|| Garbled(InProcessTransfer::default(), garble));
    assert_caught("a block arrives with every chunk and section", || {
        check(|reply| Ok(reply?.filter(|chunks| !chunks.is_empty())));
    });
    assert_caught("a stopped or unknown node is an error", || check(|reply| reply.or(Ok(None))));
}
