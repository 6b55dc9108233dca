//! An RDD that is made without its lineage.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::lineage::{Layout, Lineage, Node};
use crate::partitioner::Scheme;
use crate::source::read_received;
use crate::store::Checkpoint;
use crate::{Rdd, RddContext, RddError, Storable};

/// All that a builder can learn of an RDD in its argument, and where its records are.
#[derive(Clone, Serialize, Deserialize)]
pub struct StandIn {
    partitions: usize,
    width: usize,
    hash_partitions: Option<usize>,
    content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Content {
    Checkpoint(Arc<Checkpoint>),
    /// The driver's blocks of this stream.
    Stream(u32),
    /// The stage does not read it, or finds every partition cached.
    Omitted,
}

impl StandIn {
    pub(super) fn new(node: &Node, content: Content) -> Self {
        let hash_partitions = node.scheme().and_then(|scheme| scheme.hash_partitions());
        Self { partitions: node.partitions(), width: node.width, hash_partitions, content }
    }

    pub(super) fn make<T: Storable>(&self, context: &RddContext) -> Rdd<T> {
        let content = self.content.clone();
        let lineage = match &content {
            Content::Checkpoint(files) => files.lineage(),
            _ => Lineage::new("argument", Layout::Fixed(self.partitions), Vec::new()),
        };
        let mut node = Node::new(context, lineage.placed(self.hash_partitions.map(Scheme::hash)));
        node.width = self.width;
        let rdd = node.id;
        Rdd::new(node, move |attempt, partition, sink| match &content {
            Content::Checkpoint(files) => files.read(attempt, partition, sink),
            Content::Stream(stream) => read_received(*stream, attempt, partition, sink),
            Content::Omitted => Err(RddError::PartitionLost { rdd, partition }.into()),
        })
    }
}
