//! What the driver knows of a shuffle's output on the executors.

use std::collections::HashMap;

use charcloth_storage_core::BlockManagerId;
use parking_lot::Mutex;

use super::Executors;
use crate::shuffle::map_blocks;

#[derive(Default)]
pub(crate) struct MapOutputs {
    /// Held while its map tasks run, so that jobs which need it at once do not each run them.
    pub(super) turn: tokio::sync::Mutex<()>,
    /// The map tasks that have succeeded, each with the holders that failed to serve its output.
    /// The master may take a while to learn that those are gone.
    finished: Mutex<HashMap<usize, Vec<BlockManagerId>>>,
}

impl MapOutputs {
    /// A node that has both blocks of a map task that has succeeded.
    pub fn holder(
        &self,
        executors: &dyn Executors,
        shuffle: u32,
        map: usize,
    ) -> Option<BlockManagerId> {
        let failed = self.finished.lock().get(&map)?.clone();
        let [data, index] = map_blocks(shuffle, map).map(|block| executors.holders(&block));
        data.into_iter().find(|node| index.contains(node) && !failed.contains(node))
    }

    /// Notes a map task's success, and says whether it is the first.
    pub(super) fn finish(&self, map: usize, node: &BlockManagerId) -> bool {
        let mut finished = self.finished.lock();
        let is_first = !finished.contains_key(&map);
        finished.entry(map).or_default().retain(|failed| failed != node);
        is_first
    }

    /// Counts on none of the output that `node` holds now.
    pub(super) fn distrust(&self, node: &BlockManagerId) {
        for failed in self.finished.lock().values_mut().filter(|failed| !failed.contains(node)) {
            failed.push(node.clone());
        }
    }
}
