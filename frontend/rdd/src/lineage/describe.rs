//! Telling people what an RDD is made from, and how much of it is stored.

use std::collections::{HashSet, VecDeque};

use itertools::Itertools;

use super::{Parent, resolve};
use crate::{Rdd, Record, Result, StorageLevel};

/// How much of an RDD is stored now, on all nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RddInfo {
    /// The level that it is persisted at, or `NONE`.
    pub level: StorageLevel,
    /// Its partitions.
    pub partitions: usize,
    /// Those that are in memory or on disk.
    pub cached_partitions: usize,
    /// Their bytes in memory.
    pub memory_bytes: u64,
    /// Their bytes on disk.
    pub disk_bytes: u64,
}

impl<T: Record> Rdd<T> {
    /// Asks the master what is stored.
    pub async fn storage_info(&self) -> Result<RddInfo> {
        resolve(&self.erased()).await?;
        info(&self.erased()).await
    }

    /// Its stages from last to first, each with its RDDs and what is cached of them. An RDD that
    /// several stages read is shown once.
    pub async fn to_debug_string(&self) -> Result<String> {
        resolve(&self.erased()).await?;
        let mut lines = Vec::new();
        let mut shown = HashSet::new();
        let result = format!("Result stage, {} tasks", self.node().partitions());
        let mut stages = VecDeque::from([(result, vec![self.erased()])]);
        while let Some((title, mut waiting)) = stages.pop_front() {
            lines.push(title);
            while let Some(rdd) = waiting.pop() {
                if !shown.insert(rdd.node().id) {
                    continue;
                }
                lines.push(describe(&rdd).await?);
                let lineage = rdd.node().lineage();
                let parents = lineage.parents.iter().rev().cloned();
                let Some(shuffle) = lineage.shuffle() else {
                    waiting.extend(parents);
                    continue;
                };
                let (id, tasks) = (rdd.node().id, shuffle.input().node().partitions());
                let finished = tasks - shuffle.missing(rdd.node()).len();
                let title = format!("Stage for shuffle {id}, {tasks} tasks, {finished} finished");
                stages.push_back((title, parents.collect()));
            }
        }
        Ok(lines.join("\n"))
    }
}

async fn describe(rdd: &Parent) -> Result<String> {
    let mut line = format!("  {}", rdd.node());
    let parents = rdd.node().lineage().parents.iter().map(|parent| parent.node().id).join(", ");
    if !parents.is_empty() {
        line += &format!(" from {parents}");
    }
    if rdd.level() != StorageLevel::NONE {
        let RddInfo { level, partitions, cached_partitions, memory_bytes, disk_bytes } =
            info(rdd).await?;
        line += &format!(
            " [{}: {cached_partitions} of {partitions} partitions cached, \
             {memory_bytes} bytes in memory, {disk_bytes} on disk]",
            level.description()
        );
    }
    Ok(line)
}

pub(super) async fn info(rdd: &Parent) -> Result<RddInfo> {
    let node = rdd.node();
    let mut info = RddInfo {
        level: rdd.level(),
        partitions: node.partitions(),
        cached_partitions: 0,
        memory_bytes: 0,
        disk_bytes: 0,
    };
    for partition in 0..info.partitions {
        let master = node.engine().blocks.master();
        let copies = master.block_status(&node.block(partition), false).await?;
        info.cached_partitions += usize::from(!copies.is_empty());
        for copy in copies.values() {
            info.memory_bytes += copy.memory_size;
            info.disk_bytes += copy.disk_size;
        }
    }
    Ok(info)
}
