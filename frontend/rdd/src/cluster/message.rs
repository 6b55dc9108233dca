//! What the driver and its executors say to each other.
//!
//! A message is a head, which is small, and a body that is passed on without being copied. A
//! description is an [`Order`] and a recipe. A reply is a [`Report`] and a result.

use std::any::type_name;
use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use charcloth_storage_core::{BlockManagerId, BoxError, serial};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::failure::Failure;
use crate::accumulator::Update;
use crate::action::Plain;
use crate::store::Visit;
use crate::{RddError, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Order<I = Inputs> {
    /// The RDD that has a task for each partition.
    pub rdd: u32,
    pub target: Target,
    /// The driver lends them.
    pub inputs: I,
}

/// What the tasks do with their records.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Target {
    ShuffleMap(u32),
    /// The action of the recipe's job, with its serialized parameters.
    Job(Bytes),
    Plain(Plain, Bytes),
}

/// Where the driver knows a stage's inputs to be, so that tasks need not ask the master.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// A holder of each map task's output.
    pub shuffles: BTreeMap<u32, Vec<Option<BlockManagerId>>>,
    /// Whether each partition of a cached RDD is stored and visible.
    pub caches: BTreeMap<u32, Vec<bool>>,
    /// Whether to read an invisible block could be to lose an accumulator's updates.
    pub guards_updates: bool,
}

impl Inputs {
    pub fn is_visible(&self, rdd: u32, partition: usize) -> bool {
        self.caches.get(&rdd).and_then(|cache| cache.get(partition)) == Some(&true)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Succeeded(BlockManagerId, Effects),
    Failed(Failure),
    /// The executor is going away and cannot store what the task makes.
    Declined(Failure),
}

/// What a task has done, besides its result.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Effects {
    pub updates: Vec<Update>,
    /// The cached partitions that these updates account for, each after its RDD.
    pub partitions: Vec<(u32, usize)>,
    pub visits: Vec<Visit>,
    /// Of all its attempts.
    pub duration: Duration,
}

pub(super) fn join<H: Serialize>(head: &H, body: &[u8]) -> Result<Bytes> {
    let head = serial::to_bytes(head).map_err(malformed::<H>)?;
    Ok([&(head.len() as u64).to_le_bytes()[..], &head, body].concat().into())
}

pub(super) fn split<H: DeserializeOwned>(message: &Bytes) -> Result<(H, Bytes)> {
    let parts = message.split_first_chunk().and_then(|(length, rest)| {
        rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)
    });
    let (head, body) = parts.ok_or_else(|| malformed::<H>("the message is cut short".into()))?;
    Ok((serial::from_bytes(head).map_err(malformed::<H>)?, message.slice_ref(body)))
}

pub(super) fn malformed<M>(cause: BoxError) -> RddError {
    RddError::Executors(format!("a malformed {}: {cause}", type_name::<M>()).into())
}
