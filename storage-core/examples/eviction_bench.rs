//! How much work each eviction policy leaves to be done again, on a real block manager.
//!
//! The policies are told each block's nominal cost in place of its measured time, so the figures are
//! the same on any machine.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use charcloth_storage_core::{
    BlockCodec, BlockId, BlockManager, BoxError, Chunk, EvictionPolicy, GreedyDualSize, Lru,
    StorageLevel,
};
use fastrand::Rng;

const TABLES: usize = 200;
const READS: usize = 20_000;

/// A cached RDD of one partition.
#[derive(Clone, Copy)]
struct Table {
    size: usize,
    millis: u64,
}

impl Chunk for Table {
    fn memory_size(&self) -> usize {
        self.size
    }
}

struct Workload {
    name: &'static str,
    table: fn(&mut Rng, usize) -> Table,
    /// The table that the read with this number goes to.
    read: fn(&mut Rng, usize) -> usize,
}

const WORKLOADS: [Workload; 6] = [
    Workload { name: "Mixed costs and sizes, skewed reads", table: mixed, read: skewed },
    Workload { name: "Mixed costs and sizes, uniform reads", table: mixed, read: uniform },
    Workload { name: "Mixed costs and sizes, read in a loop", table: mixed, read: looping },
    Workload { name: "Equal costs and sizes, skewed reads", table: equal, read: skewed },
    Workload {
        name: "Mixed costs and sizes, a working set that moves on",
        table: mixed,
        read: moving,
    },
    Workload { name: "Costly tables read twice, cheap ones always", table: split, read: one_offs },
];

fn mixed(rng: &mut Rng, _: usize) -> Table {
    Table { size: rng.usize(1..=10) << 20, millis: 10_u64.pow(rng.u32(1..=3)) }
}

fn equal(_: &mut Rng, _: usize) -> Table {
    Table { size: 1 << 20, millis: 100 }
}

fn split(_: &mut Rng, table: usize) -> Table {
    Table { size: 1 << 20, millis: if table < TABLES / 5 { 10 } else { 1000 } }
}

fn skewed(rng: &mut Rng, _: usize) -> usize {
    (TABLES as f64).powf(rng.f64()) as usize - 1
}

fn uniform(rng: &mut Rng, _: usize) -> usize {
    rng.usize(..TABLES)
}

fn looping(_: &mut Rng, read: usize) -> usize {
    read % TABLES
}

fn moving(rng: &mut Rng, read: usize) -> usize {
    read * 5 / READS * (TABLES / 5) + rng.usize(..TABLES / 5)
}

fn one_offs(rng: &mut Rng, read: usize) -> usize {
    let (cheap, period) = (TABLES / 5, READS / (TABLES - TABLES / 5));
    if read % period < 2 { cheap + read / period } else { rng.usize(..cheap) }
}

fn main() -> Result<(), BoxError> {
    println!(
        "Seconds of recomputation in {READS} reads of {TABLES} tables, a quarter of which fit\n"
    );
    println!("| Workload | `lru` | `cost` |\n|---|--:|--:|");
    for workload in &WORKLOADS {
        let lru = recomputed(workload, Lru::default())?.as_secs_f64();
        let cost = recomputed(workload, GreedyDualSize::default())?.as_secs_f64();
        println!("| {} | {lru:.1} | {cost:.1} |", workload.name);
    }
    Ok(())
}

/// The cost of every computation of a table but its first.
fn recomputed(
    workload: &Workload,
    policy: impl EvictionPolicy + 'static,
) -> Result<Duration, BoxError> {
    let mut rng = Rng::with_seed(0);
    let tables: Vec<_> = (0..TABLES).map(|table| (workload.table)(&mut rng, table)).collect();
    let blocks = BlockManager::builder()
        .memory(tables.iter().map(|table| table.size as u64).sum::<u64>() / 4)
        .eviction_policy(Box::new(Nominal(policy, tables.clone())))
        .build()?;
    let (mut was_computed, mut millis) = ([false; TABLES], 0);
    for read in 0..READS {
        let table = (workload.read)(&mut rng, read);
        let id = BlockId::Rdd { rdd: table as u32, partition: 0 };
        if futures::executor::block_on(blocks.get(&id))?.is_none() {
            blocks.put(
                id,
                StorageLevel::MEMORY_ONLY,
                Arc::new(NoBytes),
                &[Arc::new(tables[table])],
            )?;
            millis += if was_computed[table] { tables[table].millis } else { 0 };
            was_computed[table] = true;
        }
    }
    Ok(Duration::from_millis(millis))
}

struct Nominal<P>(P, Vec<Table>);

impl<P: EvictionPolicy> EvictionPolicy for Nominal<P> {
    fn stored(&mut self, id: &BlockId, size: u64) {
        let millis = id.rdd().map_or(0, |table| self.1[table as usize].millis);
        self.0.stored_at_cost(id, size, Duration::from_millis(millis));
    }

    fn used(&mut self, id: &BlockId) {
        self.0.used(id);
    }

    fn removed(&mut self, id: &BlockId) {
        self.0.removed(id);
    }

    fn victims(&self) -> Box<dyn Iterator<Item = &BlockId> + '_> {
        self.0.victims()
    }
}

struct NoBytes;

impl BlockCodec for NoBytes {
    fn encode(&self, _: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        Err("the tables stay in memory".into())
    }

    fn decode(&self, _: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Err("the tables stay in memory".into())
    }
}
