//! Tables and RDDs on a disk and an object store that fail at random.
//!
//! A scenario is a context that is short of memory, with two local directories and perhaps a disk
//! limit and an object store. Each step sets up to three [`Fault`]s to strike at some later call of
//! the store, and then caches, evicts or reads something. What has lineage must give the right
//! answer. The rest may instead give an error that says why, and must be right once the fault is over.
//!
//! ```no_run
//! let counts = charcloth_tests::faults::check(4, charcloth::Context::builder);
//! println!("{counts}");
//! ```

mod counts;
mod rdds;
mod saboteur;
mod store;
mod tables;

use std::cell::RefCell;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use charcloth::storage::{DiskBlockManager, DiskStore, ObjectBlockStore};
use charcloth::{Context, ContextBuilder};
use datafusion::object_store::memory::InMemory;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

pub use self::counts::Counts;
use self::rdds::Rdds;
pub use self::saboteur::Fault;
use self::saboteur::Saboteur;
use self::store::Faulty;
use crate::pipelines::assert_empty;
use crate::queries::STACK_BYTES;
use crate::rule::{PATIENCE, rule, wait};
use crate::{for_seeds, pick};

const STEPS: usize = 60;

/// Every table and RDD has a row for each `x` below this.
const ROWS: i64 = 3000;

/// The other column, which does not compress.
fn y(x: i64) -> i64 {
    x * x * 7919 % 1_000_003
}

/// Runs `scenarios` scenarios, each in a context that `builder` starts, and panics at a wrong answer,
/// an error that lineage could have spared, a hang, or anything that is not freed in the end.
///
/// The scenarios set the budget and the stores themselves. Their steps are chosen as in
/// [`for_seeds`], but which call a fault strikes depends on the order in which threads run.
pub fn check(scenarios: u32, builder: impl Fn() -> ContextBuilder) -> Counts {
    let runtime = Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build();
    let (runtime, counts) = (runtime.expect("a runtime"), RefCell::default());
    for_seeds(scenarios, |rng| {
        Scenario::start(rng, builder(), &runtime, &mut counts.borrow_mut()).run(rng);
    });
    counts.into_inner()
}

struct Scenario<'a> {
    ctx: Context,
    runtime: &'a Runtime,
    saboteur: Arc<Saboteur>,
    counts: &'a mut Counts,
    /// Last, so that it outlives the context.
    _folder: TempDir,
}

impl<'a> Scenario<'a> {
    fn start(
        rng: &mut TestRng,
        builder: ContextBuilder,
        runtime: &'a Runtime,
        counts: &'a mut Counts,
    ) -> Self {
        let (folder, saboteur) = (TempDir::new().unwrap(), Arc::new(Saboteur::default()));
        let dirs = ["a", "b"].map(|name| folder.path().join(name));
        let disk = DiskStore::new(DiskBlockManager::new(dirs.into(), 2).unwrap());
        let builder = builder
            .memory(pick(rng, &["8k", "64k", "256k"]))
            .set("charcloth.evictionPolicy", pick(rng, &["lru", "cost"]))
            .set("spark.executor.cores", "2")
            .set("spark.storage.unrollMemoryThreshold", "256")
            .set("spark.sql.inMemoryColumnarStorage.batchSize", "400")
            .set("datafusion.execution.target_partitions", "3")
            .set("datafusion.execution.batch_size", "500")
            // Queries get a pool of their own, or they would be refused for want of memory.
            .set("datafusion.runtime.memory_limit", "1G")
            .block_store(Arc::new(Faulty::disk(disk, saboteur.clone())));
        let builder = match rng.random_range(0..4) {
            0 => builder,
            1 => builder.disk_limit("96k"),
            _ => {
                let (store, timeout) =
                    (Arc::new(InMemory::new()), ObjectBlockStore::DEFAULT_TIMEOUT);
                let objects = ObjectBlockStore::new(store, "blocks".into(), timeout).unwrap();
                let objects = Arc::new(Faulty::object_store(objects, saboteur.clone()));
                builder.disk_limit(pick(rng, &["16k", "64k"])).overflow_store(objects)
            }
        };
        let ctx = runtime.block_on(builder.build()).expect("a context");
        Self { ctx, runtime, saboteur, counts, _folder: folder }
    }

    fn run(mut self, rng: &mut TestRng) {
        let idle_tasks = self.runtime.metrics().num_alive_tasks();
        self.create_tables();
        let mut rdds = Rdds::new(&self.ctx);
        for _ in 0..STEPS {
            let faults = self.saboteur.arm(rng);
            rule(&format!("a fault costs no answer that has lineage\n{faults:?}"), || {
                if rng.random_bool(0.4) {
                    let memory = self.ctx.block_manager().execution_memory();
                    memory.acquire(memory.budget(), 0);
                }
                match rng.random_bool(0.6) {
                    true => self.use_a_table(rng),
                    false => self.use_an_rdd(&mut rdds, rng),
                }
            });
            self.saboteur.relent();
        }
        self.counts.add_faults(self.saboteur.fired());
        drop(rdds);
        self.ctx.clear_cache();
        // A failed query cancels its other tasks without waiting, and they hold its rows to their end.
        rule("no task outlives its query", || {
            let start = Instant::now();
            while self.runtime.metrics().num_alive_tasks() > idle_tasks {
                assert!(start.elapsed() < PATIENCE, "a task is still running");
                thread::yield_now();
            }
        });
        rule("no block, lock or memory outlives its cache", || assert_empty(self.ctx.as_ref()));
    }

    /// On the runtime's threads, so that a thread that is stuck counts as a hang too.
    fn finish<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        wait(self.runtime.spawn(work)).expect("no panic")
    }
}

/// The disk limit is no fault, so it does not pass.
fn is_at_limit(error: &impl ToString) -> bool {
    error.to_string().contains("the disk limit of")
}
