//! Measures a torrent broadcast, remote reads, calls and the master's look-ups.
//!
//! `cargo run --release -p charcloth-network --example network_bench [broadcast|read|master]`
//!
//! The executors are this program, run again.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Instant;
use std::{env, future, thread};

use bytes::Bytes;
use charcloth_broadcast::{BroadcastDescriptor, BroadcastManager, TorrentBroadcastFactory};
use charcloth_network::{Driver, Executor, NetworkSettings, Secret, TaskHandler};
use charcloth_storage_core::{
    BlockCodec, BlockId, BlockManager, BlockManagerId, BlockPart, BlockStatus, BoxError, Chunk,
    Master, StorageLevel, serial,
};
use futures::TryStreamExt;
use futures::executor::block_on;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = ()> = std::result::Result<T, BoxError>;

const MIB: usize = 1 << 20;
const BLOCK_SIZE: usize = 256 * MIB;
const ROUNDS: usize = 9;

fn main() -> Result {
    match env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [role, driver] if role == "executor" => block_on(serve(driver)),
        [only] if only == "broadcast" => broadcast(),
        [only] if only == "read" => read(),
        [only] if only == "master" => master(),
        [] => broadcast().and_then(|()| read()).and_then(|()| master()),
        _ => Err("expected broadcast, read, master or nothing".into()),
    }
}

fn broadcast() -> Result {
    let cluster = Cluster::start(8)?;
    let (blocks, size) = (cluster.driver.blocks(), 100 * MIB);
    let (mut copies, mut seconds) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let shared = block_on(broadcasts(blocks).broadcast(Arc::new(noise(size))))?;
        let (order, before) = (Order::Read(shared.descriptor()?), blocks.bytes_served());
        let reads = cluster.executors.iter().map(|executor| cluster.call(executor, &order));
        seconds.push(time(|| block_on(try_join_all(reads)).map(drop))?);
        copies.push((blocks.bytes_served() - before) as f64 / size as f64);
        block_on(shared.destroy())?;
    }
    let (typical, most) = (median(&mut copies), copies[ROUNDS - 1]);
    println!(
        "100 MiB to 8 executors: the driver sends {typical:.2} copies (at most {most:.2}), in {:.2} s",
        median(&mut seconds)
    );
    Ok(())
}

fn read() -> Result {
    let cluster = Cluster::start(1)?;
    let (holder, data) = (&cluster.executors[0], noise(BLOCK_SIZE));
    for (rdd, section_size) in (0..).zip([MIB, 64 << 10, 4 << 10]) {
        let id = BlockId::Rdd { rdd, partition: 0 };
        block_on(cluster.call(holder, &Order::Store(id.clone(), section_size)))?;
        let (mut remote, mut plain, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
        for round in 0..ROUNDS {
            remote.push(time(|| block_on(read_block(cluster.driver.blocks(), &id)))?);
            plain.push(time(|| copy_over_tcp(&data))?);
            ratios.push(plain[round] / remote[round]);
        }
        let [remote, plain] = [remote, plain].map(|mut s| BLOCK_SIZE as f64 / 1e9 / median(&mut s));
        println!(
            "remote read, {} KiB sections: {remote:.2} GB/s; plain TCP {plain:.2} GB/s; ratio {:.2}",
            section_size >> 10,
            median(&mut ratios)
        );
        block_on(cluster.driver.master().remove_rdd(rdd))?;
    }
    let call = || time(|| block_on(cluster.call(holder, &Order::Nothing)).map(drop));
    let mut calls = (0..2000).map(|_| call()).collect::<Result<Vec<_>>>()?;
    println!("an empty call: {:.0} µs", median(&mut calls) * 1e6);
    Ok(())
}

async fn read_block(blocks: &BlockManager, id: &BlockId) -> Result {
    let chunks = blocks.get_remote(BlockPart::whole(id.clone()), Arc::new(Verbatim), None).await?;
    let sum = async |size, chunk: Arc<dyn Chunk>| Ok(size + chunk.memory_size());
    let size = chunks.ok_or("the block is absent")?.try_fold(0, sum).await?;
    if size == BLOCK_SIZE { Ok(()) } else { Err("the block is short".into()) }
}

fn copy_over_tcp(data: &[u8]) -> Result {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let mut socket = TcpStream::connect(listener.local_addr()?)?;
    thread::scope(|scope| {
        scope.spawn(|| listener.accept()?.0.write_all(data));
        let mut buffer = vec![0; MIB];
        (0..data.len() / MIB).try_for_each(|_| Ok(socket.read_exact(&mut buffer)?))
    })
}

fn master() -> Result {
    let clusters = [Cluster::start(1)?, Cluster::start(1)?];
    let sizes = [1_000, 1_000_000];
    let nodes =
        [simulate(&clusters[0].driver, sizes[0])?, simulate(&clusters[1].driver, sizes[1])?];
    let compare = |name, count: u32, look_up: &dyn Fn(&Cluster, u32, u32) -> Result| -> Result {
        let mut times = [Vec::new(), Vec::new()];
        for n in [0, 1].repeat(ROUNDS) {
            times[n].push(time(|| look_up(&clusters[n], sizes[n], count))?);
        }
        let [few, many] = times.map(|mut seconds| median(&mut seconds) * 1e9 / f64::from(count));
        println!(
            "{name}: {few:.0} ns at 1,000 blocks; {many:.0} ns at 1M; ratio {:.2}",
            many / few
        );
        Ok(())
    };
    compare("to place a task (holder_ids)", 200_000, &|cluster, blocks, count| {
        let holders = |_| cluster.driver.master().holder_ids(&partition(fastrand::u32(..blocks)));
        (0..count).map(holders).for_each(|found| drop(black_box(found)));
        Ok(())
    })?;
    compare(
        "to fetch a block (nearest_locations), in the driver",
        200_000,
        &|cluster, blocks, count| block_on(look_up(cluster.driver.blocks(), blocks, count)),
    )?;
    compare("to fetch a block, from an executor", 2_000, &|cluster, blocks, count| {
        block_on(cluster.call(&cluster.executors[0], &Order::LookUp { blocks, count }))
    })?;
    compare(
        "to report sizes, as SHOW CACHE does (holders)",
        200_000,
        &|cluster, blocks, count| {
            let holders = |_| cluster.driver.master().holders(&partition(fastrand::u32(..blocks)));
            (0..count).map(holders).for_each(|found| drop(black_box(found)));
            Ok(())
        },
    )?;
    let start = Instant::now();
    clusters[1].driver.master().unregister(nodes[1][0].id());
    println!("losing one of 1,000 executors at 1M blocks: {:.2?}", start.elapsed());
    Ok(())
}

/// Spreads partitions over 1,000 block managers in this process, in the master's records only.
fn simulate(driver: &Driver, blocks: u32) -> Result<Vec<Arc<BlockManager>>> {
    let nodes = (0..1000).map(|_| BlockManager::builder().peer_of(driver.blocks()).build());
    let nodes = nodes.collect::<std::result::Result<Vec<_>, _>>()?;
    let status = BlockStatus { level: StorageLevel::MEMORY_ONLY, memory_size: 1, disk_size: 0 };
    for (n, node) in (0..blocks).zip(nodes.iter().cycle()) {
        driver.master().update_block(node.id(), &partition(n), Some(status));
    }
    Ok(nodes)
}

fn partition(n: u32) -> BlockId {
    BlockId::Rdd { rdd: n / 10_000, partition: n % 10_000 }
}

async fn look_up(reader: &BlockManager, blocks: u32, count: u32) -> Result {
    for _ in 0..count {
        let id = partition(fastrand::u32(..blocks));
        let holders = reader.master().nearest_locations(&id, reader.id()).await?;
        black_box(holders.first().ok_or("the block has no holder")?);
    }
    Ok(())
}

struct Cluster {
    driver: Driver,
    executors: Vec<BlockManagerId>,
    children: Vec<Child>,
}

impl Cluster {
    fn start(size: usize) -> Result<Self> {
        let secret = Secret::generate();
        let settings = NetworkSettings::new(secret.clone());
        let driver = block_on(Driver::start(settings, BlockManager::builder(), Bytes::new()))?;
        let mut children = Vec::new();
        for _ in 0..size {
            let mut command = Command::new(env::current_exe()?);
            let mut child =
                command.args(["executor", &driver.address()]).stdin(Stdio::piped()).spawn()?;
            child.stdin.take().ok_or("no pipe")?.write_all(secret.expose().as_bytes())?;
            children.push(child);
        }
        let members = block_on(driver.executors().wait_for(|all| all.len() == size))?.clone();
        Ok(Self { driver, executors: members.into_iter().map(|info| info.id).collect(), children })
    }

    async fn call(&self, executor: &BlockManagerId, order: &Order) -> Result {
        let failure = self.driver.call(executor, serial::to_bytes(order)?.into()).await?;
        if failure.is_empty() { Ok(()) } else { Err(String::from_utf8_lossy(&failure).into()) }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.driver.stop();
        self.children.iter_mut().for_each(|child| drop(child.wait()));
    }
}

#[derive(Serialize, Deserialize)]
enum Order {
    Nothing,
    Read(BroadcastDescriptor),
    /// A block whose chunks have four sections of this size.
    Store(BlockId, usize),
    LookUp {
        blocks: u32,
        count: u32,
    },
}

async fn serve(driver: &str) -> Result {
    let secret = Secret::new(io::read_to_string(io::stdin())?)?;
    let executor = Executor::connect(driver, NetworkSettings::new(secret)).await?;
    let blocks = executor.attach(BlockManager::builder()).build()?;
    Ok(executor.serve(blocks.clone(), 1, Arc::new(Worker(blocks)), future::pending()).await?)
}

struct Worker(Arc<BlockManager>);

impl Worker {
    async fn obey(&self, request: &[u8]) -> Result {
        match serial::from_bytes(request)? {
            Order::Nothing => {}
            Order::Read(shared) => drop(broadcasts(&self.0).attach::<Bytes>(shared).value()?),
            Order::Store(id, size) => {
                let mut data = noise(BLOCK_SIZE);
                let mut chunk =
                    || Arc::new(Sections((0..4).map(|_| data.split_to(size)).collect()));
                let chunks = Vec::from_iter((0..BLOCK_SIZE / size / 4).map(|_| chunk() as _));
                self.0.put(id, StorageLevel::MEMORY_ONLY_SER, Arc::new(Verbatim), &chunks)?;
            }
            Order::LookUp { blocks, count } => look_up(&self.0, blocks, count).await?,
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl TaskHandler for Worker {
    async fn run(&self, request: Bytes) -> Bytes {
        self.obey(&request).await.err().map(|error| error.to_string()).unwrap_or_default().into()
    }
}

struct Sections(Vec<Bytes>);

impl Chunk for Sections {
    fn memory_size(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }
}

struct Verbatim;

impl BlockCodec for Verbatim {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>> {
        Ok(chunk.downcast_ref::<Sections>().ok_or("not sections")?.0.clone())
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>> {
        Ok(Arc::new(Sections(sections.into_iter().flatten().collect())))
    }
}

fn broadcasts(blocks: &Arc<BlockManager>) -> Arc<BroadcastManager> {
    let factory = Arc::new(TorrentBroadcastFactory::default());
    BroadcastManager::new(blocks.clone(), Default::default(), factory)
}

fn noise(len: usize) -> Bytes {
    let mut bytes = vec![0; len];
    fastrand::Rng::new().fill(&mut bytes);
    bytes.into()
}

fn time(work: impl FnOnce() -> Result) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

/// Leaves the samples sorted.
fn median(samples: &mut [f64]) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
