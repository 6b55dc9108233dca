//! Evicts and loses blocks behind the cache's back.

use std::fs;
use std::path::Path;

use charcloth::storage::{BlockId, BlockManager};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::files::files_under;
use crate::pick;

/// Takes memory from the blocks as a large query would, and gives it back.
pub(super) fn evict(rng: &mut TestRng, blocks: &BlockManager) -> String {
    let (query, percent) = (blocks.execution_memory(), pick(rng, &[1, 50, 100]));
    query.acquire(blocks.free_memory() + (query.held_by_blocks() * percent).div_ceil(100), 0);
    format!("evict {percent}% of the blocks' memory")
}

/// Removes every other block, so that most entries keep a part. `parity` says which half.
pub(super) async fn remove(blocks: &BlockManager, parity: u32) -> String {
    let is_chosen = move |id: &BlockId| matches!(*id, BlockId::Rdd { rdd, partition } if (rdd + partition) % 2 == parity);
    let mut removed = Vec::new();
    for id in blocks.master().matching_blocks(&is_chosen, false).await.expect("the master answers")
    {
        blocks.master().remove_block(&id).await.expect("its holders answer");
        removed.push(id.to_string());
    }
    format!("remove the blocks {removed:?}")
}

/// Deletes, cuts short or flips a bit of one block's file under `folder`, if there is one.
pub(super) fn spoil_file(rng: &mut TestRng, folder: &Path) -> Option<String> {
    // Drawn first, so that later steps do not depend on what happens to be on disk.
    let (which, how, place) = (rng.random::<u32>(), rng.random_range(0..4), rng.random::<f64>());
    let mut files = files_under(folder);
    files.retain(|path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("rdd_"))
    });
    let path = files.get(which as usize % files.len().max(1))?;
    let mut bytes = fs::read(path).ok().filter(|bytes| !bytes.is_empty())?;
    let place = (place * bytes.len() as f64) as usize;
    let (what, outcome) = match how {
        0 => ("delete".to_owned(), fs::remove_file(path)),
        1 => (format!("keep {place} bytes of"), fs::write(path, &bytes[..place])),
        _ => {
            bytes[place] ^= 1;
            (format!("flip a bit in byte {place} of"), fs::write(path, bytes))
        }
    };
    outcome.expect("spoiling a block's file");
    Some(format!("{what} {}", path.display()))
}
