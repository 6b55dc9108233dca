//! Making room on a full disk.
//!
//! A cache adds no error. So a block that a job cannot do without, such as shuffle output, takes the
//! place of cached partitions that can be computed again. A partition takes nobody's place.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use super::block::Block;
use super::node::Node;
use crate::{BlockFile, BlockId, BlockStore};

pub(super) struct Reclaiming<T> {
    pub(super) inner: T,
    pub(super) node: Weak<Node>,
}

impl BlockStore for Reclaiming<Arc<dyn BlockStore>> {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        self.start(id, || self.inner.create(id))
    }

    fn create_for_eviction(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        self.start(id, || self.inner.create_for_eviction(id))
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        self.inner.open(id)
    }

    fn local_path(&self, id: &BlockId) -> Option<PathBuf> {
        self.inner.local_path(id)
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        self.inner.remove(id)
    }

    fn stop(&self) {
        self.inner.stop();
    }
}

impl Reclaiming<Arc<dyn BlockStore>> {
    fn start(
        &self,
        id: &BlockId,
        create: impl Fn() -> io::Result<Box<dyn Write + Send + Sync>>,
    ) -> io::Result<Box<dyn Write + Send + Sync>> {
        if id.rdd().is_some() {
            return create();
        }
        Ok(Box::new(Reclaiming { inner: with_room(&self.node, create)?, node: self.node.clone() }))
    }
}

/// A `write` that fails has written nothing, so it can be tried again.
impl Write for Reclaiming<Box<dyn Write + Send + Sync>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        with_room(&self.node, || self.inner.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        with_room(&self.node, || self.inner.flush())
    }
}

fn with_room<T>(node: &Weak<Node>, mut step: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let is_full = |error: &io::Error| {
        matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    };
    loop {
        match step() {
            Err(error) if is_full(&error) && node.upgrade().is_some_and(|n| n.drop_a_file()) => {}
            outcome => return outcome,
        }
    }
}

impl Node {
    /// Removes an unlocked, recomputable partition that has a file, the oldest RDD's first.
    fn drop_a_file(&self) -> bool {
        let may_go = |block: &Block| {
            block.is_recomputable() && block.status().is_some_and(|status| status.level.use_disk())
        };
        let mut ids = self.blocks.ids(|id| id.rdd().is_some());
        ids.sort_unstable();
        let mut unlocked = ids.iter().filter_map(|id| self.blocks.try_write(id));
        unlocked.find(|block| may_go(block)).map(|block| block.remove()).is_some()
    }
}
