//! What the driver and an executor say to each other.

use charcloth_storage_core::{
    BlockGroup, BlockId, BlockManagerId, BlockStatus, Decommissioned, NodeInfo,
};
use serde::{Deserialize, Serialize};

use crate::settings::Rules;

/// The driver's answer to a hello. Its one part is what the driver was started with.
#[derive(Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub(crate) driver: BlockManagerId,
    /// How many executors said hello before this one.
    pub(crate) seat: u32,
    pub(crate) rules: Rules,
}

/// The first message of a session.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Join {
    /// So that an executor never brings its blocks to a later driver on the same port.
    pub(crate) driver: BlockManagerId,
    pub(crate) id: BlockManagerId,
    pub(crate) info: NodeInfo,
    pub(crate) address: String,
    pub(crate) cores: usize,
    pub(crate) pid: u32,
    pub(crate) max_memory: u64,
    pub(crate) was_member: bool,
}

/// An executor's request.
#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// Is answered, like any other, once the reports before it have been heard.
    Flush,
    Address(BlockManagerId),
    Nodes,
    Locations(BlockId),
    NearestLocations(BlockId, BlockManagerId),
    BlockStatus {
        id: BlockId,
        ask_nodes: bool,
    },
    Blocks {
        ask_nodes: bool,
    },
    MemoryStatus,
    RemoveBlock(BlockId),
    RemoveGroup(BlockGroup, Option<BlockManagerId>),
    DiscardGroup(BlockGroup),
}

/// An executor's message that needs no reply.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Block(BlockId, Option<BlockStatus>),
    Node(NodeInfo),
    /// Ends the session.
    Decommissioned(Decommissioned),
}

/// The driver's request.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Hands the payload to the task handler.
    Run,
    BlockStatus(BlockId),
    Blocks,
    /// Waits for readers.
    Remove(Removal),
    Discard(Removal),
    RestoreCopies(Vec<BlockId>),
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Removal {
    Block(BlockId),
    Group(BlockGroup),
    Everything,
}

/// The driver's message that needs no reply.
#[derive(Serialize, Deserialize)]
pub(crate) enum Signal {
    Decommission,
    /// Ends the session.
    Stop,
}

/// The answer to [`Question::Address`], for a node that is a member.
#[derive(Serialize, Deserialize)]
pub(crate) enum Whereabouts {
    At(String),
    /// In the driver's process, which an executor reaches as it did at first.
    WithDriver,
}
