//! What the driver does with an executor's reports and questions.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{BlockManagerId, Master, NodeRole};
use futures::FutureExt;
use tokio::runtime::Handle;

use super::member::Member;
use super::members::Members;
use crate::Result;
use crate::grpc::encode;
use crate::session::{Answer, Question, Report, Responder, Whereabouts};
use crate::transfer::Directory;

pub(super) struct Answers<'a> {
    pub(super) members: &'a Arc<Members>,
    pub(super) id: &'a BlockManagerId,
    pub(super) member: &'a Member,
}

impl Responder for Answers<'_> {
    type Request = Question;
    type Notice = Report;

    fn notice(&self, report: Report) -> ControlFlow<()> {
        let Members { master, listed, .. } = &**self.members;
        match report {
            Report::Block(block, status) => master.update_block(self.id, &block, status),
            Report::Node(info) => {
                let is_leaving = info.role == NodeRole::Leaving;
                master.update_node(self.id, info);
                listed.send_modify(|all| {
                    let sender = all.iter_mut().filter(|executor| executor.id == *self.id);
                    sender.for_each(|executor| executor.is_leaving = is_leaving);
                });
            }
            Report::Decommissioned(outcome) => {
                self.member.decommissioned.get_or_init(|| outcome);
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }

    fn request(&self, question: Question, _: Bytes) -> (&Handle, Answer) {
        let runtimes = &self.members.runtimes;
        let runtime = match question {
            // These free the driver's own blocks too, or walk every block.
            Question::RemoveBlock(_)
            | Question::RemoveGroup(..)
            | Question::DiscardGroup(_)
            | Question::Blocks { .. } => &runtimes.storage,
            _ => &runtimes.io,
        };
        (runtime, answer(self.members.clone(), question).boxed())
    }
}

async fn answer(members: Arc<Members>, question: Question) -> Result<Bytes> {
    let master = &members.master;
    match question {
        Question::Flush => encode(&()),
        Question::Address(node) => encode(&whereabouts(&members, &node).await?),
        Question::Nodes => encode(&master.nodes().await?),
        Question::Locations(id) => encode(&master.locations(&id).await?),
        Question::NearestLocations(id, reader) => {
            encode(&master.nearest_locations(&id, &reader).await?)
        }
        Question::BlockStatus { id, ask_nodes } => {
            encode(&master.block_status(&id, ask_nodes).await?)
        }
        Question::Blocks { ask_nodes } => {
            encode(&master.matching_blocks(&|_| true, ask_nodes).await?)
        }
        Question::MemoryStatus => encode(&master.memory_status().await?),
        Question::RemoveBlock(id) => encode(&master.remove_block(&id).await?),
        Question::RemoveGroup(group, spared) => {
            encode(&master.remove_group(group, spared.as_ref()).await?)
        }
        Question::DiscardGroup(group) => encode(&master.discard_group(group).await?),
    }
}

async fn whereabouts(members: &Members, node: &BlockManagerId) -> Result<Option<Whereabouts>> {
    if let Some(address) = members.address(node).await? {
        return Ok(Some(Whereabouts::At(address)));
    }
    let is_registered = members.master.nodes().await?.contains_key(node);
    Ok(is_registered.then_some(Whereabouts::WithDriver))
}
