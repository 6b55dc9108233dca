//! A node's name, place and role.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Result, StorageError};

/// Names one block manager, for as long as it runs. It parses back from what it prints.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BlockManagerId(pub(crate) [u8; 16]);

impl BlockManagerId {
    /// An id that no other block manager has.
    pub fn unique() -> Self {
        Self(Uuid::new_v4().into_bytes())
    }
}

impl fmt::Display for BlockManagerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BlockManagerId({})", Uuid::from_bytes(self.0))
    }
}

impl FromStr for BlockManagerId {
    type Err = StorageError;

    fn from_str(name: &str) -> Result<Self> {
        let uuid = name.strip_prefix("BlockManagerId(").and_then(|rest| rest.strip_suffix(')'));
        uuid.and_then(|uuid| Uuid::try_parse(uuid).ok())
            .map(|uuid| Self(uuid.into_bytes()))
            .ok_or_else(|| StorageError::UnknownNodeName(name.to_owned()))
    }
}

/// Where a node runs, and what it is for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeInfo {
    /// The machine's name. Nodes with the same name share a machine.
    pub host: String,
    /// The machine's rack, if it is known.
    pub rack: Option<String>,
    /// Which blocks of other nodes it takes.
    pub role: NodeRole,
}

impl NodeInfo {
    /// 0 on the same host, 1 in the same rack, and otherwise 2.
    pub fn distance(&self, other: &Self) -> u8 {
        let same_rack = self.rack.is_some() && self.rack == other.rack;
        if self.host == other.host { 0 } else { 2 - u8::from(same_rack) }
    }
}

/// Which blocks of other nodes a node takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeRole {
    /// Replicas, and the blocks of nodes that leave.
    #[default]
    Executor,
    /// None.
    Driver,
    /// None, because it is being decommissioned.
    Leaving,
    /// Those of a leaving node that no executor takes. It keeps them in its store, whatever their
    /// level, and is read last.
    Fallback,
}
