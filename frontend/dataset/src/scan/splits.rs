//! Deals a snapshot's chunks out to the partitions of a scan.

use std::collections::BTreeMap;
use std::ops::Range;

use charcloth_storage_columnar::Summary;
use charcloth_storage_core::BlockManagerId;

/// Fewer rows than this are not worth a task of their own.
const LEAST_ROWS: usize = 32_768;

/// Consecutive chunks of one block.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Split {
    pub partition: usize,
    pub chunks: Range<usize>,
}

/// One whole block for each partition of the scan.
pub(super) fn as_stored(blocks: &[(usize, &Summary)]) -> Vec<Vec<Split>> {
    let whole = |&(partition, summary): &(usize, &Summary)| {
        vec![Split { partition, chunks: 0..summary.chunk_rows.len() }]
    };
    blocks.iter().map(whole).collect()
}

/// Like [`balanced`], but the blocks of each partition are all on one node.
pub(super) fn by_holder(
    blocks: &[(usize, &Summary)],
    most: usize,
    holders: impl Fn(usize) -> Vec<BlockManagerId>,
) -> Vec<Vec<Split>> {
    let mut held = BTreeMap::<_, Vec<_>>::new();
    for &block in blocks {
        let load = |holder: &Option<_>| held.get(holder).map_or(0, Vec::len);
        let holder = holders(block.0).into_iter().map(Some).min_by_key(load).flatten();
        held.entry(holder).or_default().push(block);
    }
    if held.is_empty() {
        return balanced(blocks, most);
    }
    held.values().flat_map(|blocks| balanced(blocks, most.div_ceil(held.len()))).collect()
}

/// About as many rows for each of up to `most` partitions, however uneven the blocks are.
pub(super) fn balanced(blocks: &[(usize, &Summary)], most: usize) -> Vec<Vec<Split>> {
    let rows: usize = blocks.iter().map(|(_, summary)| summary.rows()).sum();
    let mut shares = vec![Vec::<Split>::new(); (rows / LEAST_ROWS).min(most).max(1)];
    let share_rows = rows.div_ceil(shares.len());
    let mut dealt = 0;
    for &(partition, summary) in blocks {
        for (chunk, chunk_rows) in summary.chunk_rows.iter().enumerate() {
            let share = &mut shares[(dealt + chunk_rows / 2) / share_rows];
            match share.last_mut().filter(|split| split.partition == partition) {
                Some(split) => split.chunks.end = chunk + 1,
                None => share.push(Split { partition, chunks: chunk..chunk + 1 }),
            }
            dealt += chunk_rows;
        }
    }
    shares
}
