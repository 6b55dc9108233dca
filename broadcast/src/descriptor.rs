//! What travels to other nodes in place of a value.

use charcloth_storage_core::BlockManagerId;
use serde::{Deserialize, Serialize};

/// All that another node needs to [`attach`](crate::BroadcastManager::attach) to a broadcast.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BroadcastDescriptor {
    pub(crate) id: u64,
    pub(crate) driver: BlockManagerId,
    /// The bytes do not say what they are, so a reader of another type could misread them.
    pub(crate) type_name: String,
    pub(crate) manifest: Manifest,
}

impl BroadcastDescriptor {
    /// The broadcast's id, which no other has among the nodes of one master.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The node that created the broadcast.
    pub fn driver(&self) -> &BlockManagerId {
        &self.driver
    }

    /// What the factory returned when it published the value.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }
}

/// A [`BroadcastFactory`](crate::BroadcastFactory)'s note of how to fetch what it published.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// How many pieces the value was cut into.
    pub pieces: u32,
    /// Whatever else the factory needs, such as checksums or an address. It is shipped often.
    pub details: Vec<u8>,
}
