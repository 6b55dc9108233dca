//! Each plug-in for RDDs and broadcasts, used through a `Context`.

use std::sync::{Arc, Mutex};
use std::thread;

use async_trait::async_trait;
use bytes::Bytes;
use charcloth::broadcast::{
    BroadcastDescriptor, BroadcastError, BroadcastFactory, BroadcastSettings, Manifest,
};
use charcloth::prelude::*;
use charcloth::rdd::{Partitioner, RecordCodec, Stage, StageKind, StageRunner, Task};
use charcloth::storage::{BlockManager, BoxError};

use crate::support::{builder_with, context};

/// Stores a run of consecutive numbers as its first.
struct Consecutive;

impl RecordCodec<i64> for Consecutive {
    fn encode(&self, records: &[i64]) -> Result<Vec<u8>, BoxError> {
        Ok(records[0].to_le_bytes().to_vec())
    }

    fn decode(&self, bytes: &[u8], count: usize) -> Result<Vec<i64>, BoxError> {
        Ok((i64::from_le_bytes(bytes.try_into()?)..).take(count).collect())
    }
}

#[tokio::test]
async fn a_record_codec_stores_serialized_partitions() {
    let ctx = builder_with(&[]).record_codec::<i64>(Consecutive).build().await.unwrap();
    let numbers = ctx.range(0..20_000, 2).persist(StorageLevel::DISK_ONLY).unwrap();
    numbers.count().await.unwrap();
    assert!((1..1000).contains(&numbers.storage_info().await.unwrap().disk_bytes));
    assert!(numbers.collect().await.unwrap().into_iter().eq(0..20_000));
}

/// Shows each stage to a closure, and then runs its tasks last first, on one thread.
pub struct Backwards<F>(pub F);

impl<F: Fn(StageKind) + Send + Sync> StageRunner for Backwards<F> {
    fn run(&self, stage: Stage) {
        (self.0)(stage.kind);
        thread::spawn(|| stage.tasks.into_iter().rev().for_each(Task::run));
    }
}

#[tokio::test]
async fn a_stage_runner_decides_when_tasks_run() {
    let ctx = builder_with(&[]).stage_runner(Arc::new(Backwards(drop))).build().await.unwrap();
    let order = Arc::new(Mutex::new(Vec::new()));
    let seen = order.clone();
    ctx.range(0..4, 4).for_each(move |number| seen.lock().unwrap().push(*number)).await.unwrap();
    assert_eq!(*order.lock().unwrap(), [3, 2, 1, 0]);
}

/// Sends the whole value with its descriptor.
struct Inline;

#[async_trait]
impl BroadcastFactory for Inline {
    async fn publish(
        &self,
        _: &BlockManager,
        _: u64,
        value: Bytes,
        _: &BroadcastSettings,
    ) -> Result<Manifest, BroadcastError> {
        Ok(Manifest { pieces: 0, details: value.to_vec() })
    }

    async fn fetch(
        &self,
        _: &BlockManager,
        descriptor: &BroadcastDescriptor,
    ) -> Result<Vec<u8>, BroadcastError> {
        Ok(descriptor.manifest().details.clone())
    }
}

#[tokio::test]
async fn a_broadcast_factory_carries_the_value() {
    let ctx = builder_with(&[]).broadcast_factory(Arc::new(Inline)).build().await.unwrap();
    let offset = ctx.broadcast_serialized_only(10).await.unwrap();
    assert_eq!(offset.pieces(), 0);
    let moved = ctx.range(0..2, 2).map_with(&offset, |offset, number| offset + number);
    assert_eq!(moved.collect().await.unwrap(), [10, 11]);
}

#[derive(PartialEq)]
struct BySign;

impl Partitioner<i64> for BySign {
    fn partitions(&self) -> usize {
        2
    }

    fn partition(&self, key: &i64) -> usize {
        usize::from(*key >= 0)
    }
}

#[tokio::test]
async fn a_partitioner_places_the_keys() {
    let ctx = context().await;
    let pairs = ctx.parallelize([(1, ()), (-1, ()), (2, ())], 3);
    let placed = pairs.partition_by(Partitioning::by(BySign)).keys();
    let partitions = placed.map_partitions(|keys, out| out.push(Vec::from_iter(keys)));
    assert_eq!(partitions.collect().await.unwrap(), [vec![-1], vec![1, 2]]);
}
