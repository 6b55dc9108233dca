//! Many clients that query, cache, uncache and change the same tables at once.
//!
//! Each table holds a window of numbered batches: a client inserts the next, and deletes the oldest.
//! So the data keeps its size, and memory that grows is a leak. An answer must have each batch whole
//! or not at all, every batch that was there throughout its query, and none that was not there then.
//!
//! ```no_run
//! let answers = charcloth_tests::soak::check(32, charcloth::Context::builder());
//! println!("{answers} answers");
//! ```

mod table;

use std::env;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use charcloth::{Context, ContextBuilder};
use fastrand::Rng;
use futures::future::try_join_all;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::runtime::Builder;

use self::table::Table;
use crate::pipelines::assert_empty;
use crate::queries::STACK_BYTES;
use crate::rule::{PATIENCE, rule};

const TABLES: usize = 4;

/// What each client takes, unless a time is given.
const STEPS: usize = 10;

const REPORT_INTERVAL: Duration = Duration::from_secs(10);

/// Runs `clients` clients in the context that `builder` starts, and returns how many answers were
/// checked. Panics at a wrong answer, an error or a hang.
///
/// They take a few steps each, or go on for `CHARCLOTH_SOAK_SECONDS`. The process's resident memory
/// and the budget's use are printed as they go.
pub fn check(clients: u64, builder: ContextBuilder) -> u64 {
    let seconds = env::var("CHARCLOTH_SOAK_SECONDS").ok();
    let length = seconds.map(|text| text.parse().expect("CHARCLOTH_SOAK_SECONDS is a number"));
    let runtime = Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime = runtime.expect("a runtime");
    let ctx = runtime.block_on(builder.build()).expect("a context");
    let tables = (0..TABLES).map(|number| runtime.block_on(Table::create(&ctx, number))).collect();
    let length = length.map(Duration::from_secs);
    let soak = Arc::new(Soak { ctx, tables, start: Instant::now(), length, answers: 0.into() });

    let mut all = try_join_all((0..clients).map(|seed| runtime.spawn(soak.clone().client(seed))));
    loop {
        let ended =
            runtime.block_on(async { tokio::time::timeout(REPORT_INTERVAL, &mut all).await });
        soak.report();
        if let Ok(outcome) = ended {
            outcome.expect("a client has failed");
            break;
        }
    }
    soak.ctx.clear_cache();
    rule("no block or memory outlives its cache", || assert_empty(soak.ctx.as_ref()));
    soak.answers.load(Relaxed)
}

struct Soak {
    ctx: Context,
    tables: Vec<Table>,
    start: Instant,
    length: Option<Duration>,
    answers: AtomicU64,
}

impl Soak {
    async fn client(self: Arc<Self>, seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let goes_on =
            |step: &usize| self.length.map_or(*step < STEPS, |l| self.start.elapsed() < l);
        for _ in (0..).take_while(goes_on) {
            tokio::time::timeout(PATIENCE, self.step(&mut rng)).await.expect("a step hangs");
        }
    }

    async fn step(&self, rng: &mut Rng) {
        let table = &self.tables[rng.usize(..TABLES)];
        match rng.u32(..100) {
            0..12 => table.cache(rng).await,
            12..16 => table.uncache(rng).await,
            16..24 => table.slide().await,
            24..26 => {
                let memory = self.ctx.block_manager().execution_memory();
                memory.acquire(self.ctx.block_manager().free_memory() + 1, 0);
            }
            _ => {
                table.ask(rng).await;
                self.answers.fetch_add(1, Relaxed);
            }
        }
    }

    fn report(&self) {
        let (blocks, mib) = (self.ctx.block_manager(), |bytes| bytes as f64 / f64::from(1 << 20));
        let budget = blocks.execution_memory().budget();
        println!(
            "{:>4} s: {:>6} answers, {:.0} MiB resident, {:.2} of the budget's {:.0} MiB used, \
             {:.2} by blocks",
            self.start.elapsed().as_secs(),
            self.answers.load(Relaxed),
            mib(resident_bytes()),
            mib(budget - blocks.free_memory()),
            mib(budget),
            mib(blocks.memory_used()),
        );
    }
}

fn resident_bytes() -> u64 {
    let (mut system, pid) = (System::new(), sysinfo::get_current_pid().expect("a process id"));
    let wanted = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    system.process(pid).map_or(0, sysinfo::Process::memory)
}
