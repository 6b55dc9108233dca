//! The conformance suite for [`StageRunner`].

use std::sync::Arc;
use std::thread;

use charcloth_cleaner::ContextCleaner;
use charcloth_rdd::{Rdd, RddContext, StageRunner};
use charcloth_storage_core::BlockManager;
use futures::future::try_join_all;
use futures::{FutureExt, TryStreamExt};
use parking_lot::RwLock;
use proptest::prelude::RngExt;

use crate::rule::{PATIENCE, rule, wait};
use crate::{for_seeds, pick};

/// More than a runner is likely to have threads.
fn many() -> usize {
    2 * thread::available_parallelism().map_or(1, usize::from) + 16
}

/// Runs jobs of every kind of stage on each of several new runners, and panics unless all finish.
pub fn check<R: StageRunner + 'static>(new_runner: impl Fn() -> R) {
    for_seeds(6, |rng| {
        let ctx = context(Arc::new(new_runner()));
        let (count, partitions) = (rng.random_range(1..200), pick(rng, &[1, 2, 7, 20]));
        let (numbers, expected) = (ctx.range(0..count, partitions), Vec::from_iter(0..count));
        rule("every task is run", || {
            for partitions in [1, partitions, 300] {
                assert_eq!(wait(ctx.range(0..count, partitions).collect()).unwrap(), expected);
            }
        });
        rule("the tasks of a shuffle are run", || {
            let sums = numbers.map(|&n| (n % 3, n)).reduce_by_key(|a, b| a + b).map(|sum| sum.1);
            assert_eq!(wait(sums.fold(0, |a, b| a + b)).unwrap(), expected.iter().sum::<i64>());
        });
        rule("stages may come while others run, fail or are cancelled", || {
            let failing = numbers.try_map(|_| Err::<i64, _>("as planned")).count();
            numbers.count().now_or_never();
            let sound = try_join_all((0..4).map(|_| numbers.count()));
            let (failed, counts) = wait(futures::future::join(failing, sound));
            assert!(failed.is_err());
            assert_eq!(counts.unwrap(), [count as u64; 4]);
        });
        rule("no task runs on a worker of an async runtime", || {
            // Blocking panics on such a thread.
            wait(numbers.for_each(|_| drop(tokio::sync::Mutex::new(()).blocking_lock()))).unwrap();
        });
        rule("run returns without waiting for its tasks", || {
            let gate = Arc::default();
            let mut job = held_at(&gate, &numbers).collect();
            let closed = gate.write();
            let early = (&mut job).now_or_never();
            drop(closed);
            assert_eq!(early.unwrap_or_else(|| wait(job)).unwrap(), expected);
        });
        rule("streamed tasks take no thread that other tasks need", || {
            let gate = Arc::default();
            let held = held_at(&gate, &ctx.range(0..1, 1));
            let mut streams =
                try_join_all((0..many()).map(|_| held.stream().try_collect::<Vec<_>>()));
            let closed = gate.write();
            let early = (&mut streams).now_or_never();
            assert!(early.is_none(), "the streams ended with {early:?}");
            wait(numbers.count()).unwrap();
            drop(closed);
            assert_eq!(wait(streams).unwrap(), vec![[0]; many()]);
        });
    });
}

/// The same records, which wait while this thread holds the gate's write lock.
fn held_at(gate: &Arc<RwLock<()>>, numbers: &Rdd<i64>) -> Rdd<i64> {
    let (gate, caller) = (gate.clone(), thread::current().id());
    numbers.try_map(move |&number| {
        if thread::current().id() == caller {
            return Err("a task ran on the thread that handed it over");
        }
        gate.try_read_for(PATIENCE).map(|_| number).ok_or("the task was waited for")
    })
}

fn context(runner: Arc<dyn StageRunner>) -> RddContext {
    let cleaner = ContextCleaner::start(Default::default(), Vec::new()).unwrap();
    let blocks = BlockManager::builder().build().unwrap();
    RddContext::builder().stage_runner(runner).build(blocks, cleaner).unwrap()
}
