//! What the driver and its executors say about tasks.

use std::collections::BTreeMap;

use bytes::Bytes;
use charcloth_broadcast::BroadcastDescriptor;
use charcloth_storage_core::{BlockId, BlockManagerId, serial};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{ClusterError, Result};

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Run(Assignment),
    /// Ends the task of this number, which then replies as any other.
    Cancel(u64),
    /// The driver has no more need of this result.
    Discard(BlockId),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    /// No other launch of any task has it.
    pub number: u64,
    pub kind: Kind,
    pub description: Description,
    pub partition: usize,
    /// The outputs of each stage that it reads, in the order of their partitions.
    pub inputs: Vec<Vec<Location>>,
    /// Where its output goes, unless that is a result small enough for the reply.
    pub output: BlockId,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Kind {
    Sql,
    Opaque,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Description {
    Inline(Bytes),
    Broadcast(BroadcastDescriptor),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Location {
    pub node: BlockManagerId,
    pub block: BlockId,
}

pub(crate) type Reply = Result<Done, Failure>;

/// What a task's sources have counted, by name.
pub(crate) type Counts = BTreeMap<String, usize>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Done {
    /// `None` if it is in the output block.
    pub result: Option<Vec<Bytes>>,
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Failure {
    /// The output of an earlier stage is gone from this node.
    #[error("cannot fetch a shuffle block from {node}: {cause}")]
    Fetch { input: usize, node: BlockManagerId, cause: String },
    /// The task may succeed if it is run again.
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    InputLost(String),
    #[error("{0}")]
    Fatal(String),
}

/// Writes a message, or a description of an operator.
pub fn to_bytes(message: &impl Serialize) -> Result<Bytes> {
    serial::to_bytes(message).map(Bytes::from).map_err(ClusterError::Malformed)
}

/// Reads what [`to_bytes`] wrote.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serial::from_bytes(bytes).map_err(ClusterError::Malformed)
}
