//! The builders that every node has.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::support::*;

pub fn builders() -> Builders<RddContext> {
    let mut builders = Builders::default();
    macro_rules! register {
        ($($builder:ident),*) => { $(builders.register($builder);)* };
    }
    register!(pairs, probed, counted, sums, spread, joined, everything, rounds, scaled, lines);
    register!(add_one, inner_cache, total, tallied, each_counted, saved, failing, split_at, held);
    builders
}

/// Lets a test see and stop tasks. It travels as its place in a list.
#[derive(Clone)]
pub struct Probe(usize, Arc<Watch>);

#[derive(Default)]
pub struct Watch {
    /// The calls of the builder that was given it.
    pub builds: Counter,
    /// The partitions that were computed.
    pub computed: Log<usize>,
    pub gate: Gate,
}

static WATCHES: Mutex<Vec<Arc<Watch>>> = Mutex::new(Vec::new());

impl Probe {
    pub fn new() -> Self {
        let mut watches = WATCHES.lock();
        let probe = Self(watches.len(), Arc::default());
        watches.push(probe.1.clone());
        probe
    }

    /// How many clones there are, the list's included.
    pub fn holders(&self) -> usize {
        Arc::strong_count(&self.1)
    }
}

impl Deref for Probe {
    type Target = Watch;

    fn deref(&self) -> &Watch {
        &self.1
    }
}

impl Serialize for Probe {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Probe {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        usize::deserialize(deserializer).map(|at| Self(at, WATCHES.lock()[at].clone()))
    }
}

/// Numbers by their remainder, in six partitions.
pub fn pairs(ctx: &RddContext, count: i64) -> Rdd<Pair> {
    ctx.range(0..count, 6).key_by(|n| n % 7)
}

pub fn spread(ctx: &RddContext, (): ()) -> Rdd<i64> {
    ctx.range(0..9, ctx.default_parallelism())
}

pub fn lines(ctx: &RddContext, path: String) -> Rdd<String> {
    ctx.text_file(path)
}

pub fn probed(_: &RddContext, (pairs, probe): (Rdd<Pair>, Probe)) -> Rdd<Pair> {
    probe.builds.next();
    pairs.map_partitions(move |partition, out| {
        probe.computed.push(partition.index());
        partition.for_each(|pair| out.lend(pair));
    })
}

pub fn held(_: &RddContext, (pairs, probe): (Rdd<Pair>, Probe)) -> Rdd<Pair> {
    probe.gate.before(&pairs)
}

pub fn counted(_: &RddContext, (pairs, seen): (Rdd<Pair>, Accumulator<u64>)) -> Rdd<Pair> {
    pairs.filter(move |_| {
        seen.add(1);
        true
    })
}

pub fn scaled(_: &RddContext, (pairs, factor): (Rdd<Pair>, Broadcast<i64>)) -> Rdd<Pair> {
    pairs.map_with(&factor, |factor, (key, n)| (*key, n * factor))
}

pub fn add_one(_: &RddContext, pairs: Rdd<Pair>) -> Rdd<Pair> {
    pairs.map(|(key, n)| (*key, n + 1))
}

/// Its cache is of an RDD that no builder returns, and so has no codec.
pub fn inner_cache(ctx: &RddContext, pairs: Rdd<Pair>) -> Rdd<Pair> {
    add_one(ctx, add_one(ctx, pairs).cache())
}

pub fn sums(_: &RddContext, pairs: Rdd<Pair>) -> Rdd<Pair> {
    pairs.reduce_by_key(|a, b| a + b)
}

pub fn split_at(_: &RddContext, (pairs, bound): (Rdd<Pair>, i64)) -> Rdd<Pair> {
    pairs.partition_by(Partitioning::by(Below(bound)))
}

pub fn joined(_: &RddContext, (left, right): (Rdd<Pair>, Rdd<Pair>)) -> Rdd<Pair> {
    left.join(&right).map_values(|(a, b)| a + b)
}

/// A step of each kind, whose result has one right order.
pub fn everything(ctx: &RddContext, pairs: Rdd<Pair>) -> Rdd<Pair> {
    let groups = pairs.cogroup(&sums(ctx, pairs.clone())).map_values(|(a, b)| a[0] + b[0]);
    let all = pairs.repartition(4).union(&groups).coalesce(3).sort_by(|(key, _)| -key);
    all.zip_with_index().map(|((_, n), index)| (*index as i64, *n))
}

/// A shuffle for each round.
pub fn rounds(ctx: &RddContext, (pairs, rounds, probe): (Rdd<Pair>, u32, Probe)) -> Rdd<Pair> {
    probe.builds.next();
    (0..rounds).fold(pairs, |pairs, _| sums(ctx, add_one(ctx, pairs)))
}

pub fn total(_: &RddContext, pairs: Rdd<Pair>) -> Job<i64> {
    pairs.aggregate(0, |sum, (_, n)| *sum += n, |sum, other| *sum += other)
}

pub fn each_counted(_: &RddContext, (pairs, seen): (Rdd<Pair>, Accumulator<u64>)) -> Job<()> {
    pairs.for_each(move |_| seen.add(1))
}

/// Counts with an accumulator of its own.
pub fn tallied(ctx: &RddContext, pairs: Rdd<Pair>) -> Job<u64> {
    let seen = ctx.accumulator(100);
    each_counted(ctx, (pairs, seen.clone())).map(move |()| seen.value())
}

pub fn saved(_: &RddContext, (pairs, folder): (Rdd<Pair>, String)) -> Job<()> {
    pairs.values().save_as_text_file(folder)
}

/// Fails at a number, by an error or by a panic.
pub fn failing(_: &RddContext, (pairs, at, panics): (Rdd<Pair>, i64, bool)) -> Rdd<Pair> {
    pairs.try_map(move |&pair| {
        assert!(!panics || pair.1 != at, "no more");
        if pair.1 == at { Err("unlucky") } else { Ok(pair) }
    })
}

/// What one process makes of these pairs.
pub fn alone(count: i64, builder: fn(&RddContext, Rdd<Pair>) -> Rdd<Pair>) -> Vec<Pair> {
    let app = App::new();
    builder(&app, pairs(&app, count)).collect().run()
}
