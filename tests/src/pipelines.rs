//! Random RDD programs, compared with iterators while their blocks are cached, evicted and lost.

mod event;
mod step;

use charcloth_rdd::RddContext;
use itertools::Itertools;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::rule::{rule, wait};
use crate::{for_seeds, pick};
use event::Event;
use step::Step;

/// The records of every pipeline. Register a [`RecordCodec`](charcloth_rdd::RecordCodec) for this
/// type to have it used.
pub type Pair = (i64, i64);

const PLENTY: u64 = 64 << 20;

/// Runs random programs, each in a new context with a memory budget of the given bytes. Panics
/// unless they give the records that iterators do, in the partitions that they have when nothing
/// is stored, and leave nothing behind.
///
/// A context is an [`RddContext`] or a `charcloth::Context`. Programs make checkpoints if it has a
/// folder for them.
pub fn check<C: AsRef<RddContext>>(new_context: impl Fn(u64) -> C) {
    for_seeds(64, |rng| {
        let memory = pick(rng, &[8, 8 << 10, 64 << 10, PLENTY]);
        let (calm, stormy) = (new_context(PLENTY), new_context(memory));
        run_program(calm.as_ref(), stormy.as_ref(), rng);
        rule("everything is freed once the RDDs are dropped", || assert_empty(stormy.as_ref()));
    });
}

/// Builds one program on vectors and in both contexts, with events only in the stormy one.
fn run_program(calm: &RddContext, stormy: &RddContext, rng: &mut TestRng) {
    let most = pick(rng, &[8, 1500]);
    let (count, keys) = (rng.random_range(0..most), rng.random_range(1..1000));
    let partitions = rng.random_range(1..4);
    let source = |ctx: &RddContext| vec![ctx.range(0..count, partitions).key_by(move |n| n % keys)];
    let (mut plain, mut rdds) = (source(calm), source(stormy));
    let mut vectors = vec![(0..count).map(|n| (n % keys, n)).collect_vec()];

    let mut program = format!("{count} records of {keys} keys in {partitions} partitions");
    for last in 1..=rng.random_range(1..7) {
        let step = Step::random(rng, last);
        vectors.push(step.on_vectors(&vectors));
        plain.push(step.on_rdds(&plain));
        rdds.push(step.on_rdds(&rdds));
        program += &format!(", {step:?}");
        for _ in 0..rng.random_range(0..4) {
            let event = Event::random(rng);
            program += &format!(", {event:?}");
            rule(&format!("storage changes no answer\n{program}"), || {
                event.happen(stormy, &rdds, &vectors[last], rng);
            });
        }
    }

    let expected = rule(&format!("a program gives what iterators do\n{program}"), || {
        let partitions = wait(plain[plain.len() - 1].collect_partitions()).unwrap();
        let records = vectors[vectors.len() - 1].iter().sorted();
        itertools::assert_equal(partitions.iter().flatten().sorted(), records);
        partitions
    });
    rule(&format!("storage changes no answer\n{program}"), || {
        for _ in 0..2 {
            let found = wait(rdds[rdds.len() - 1].collect_partitions()).unwrap();
            itertools::assert_equal(found.iter().flatten(), expected.iter().flatten());
            itertools::assert_equal(found.iter().map(Vec::len), expected.iter().map(Vec::len));
        }
    });
}

pub(crate) fn assert_empty(ctx: &RddContext) {
    wait(ctx.cleaner().idle());
    let node = ctx.block_manager();
    for ask_nodes in [false, true] {
        assert_eq!(wait(node.master().matching_blocks(&|_| true, ask_nodes)).unwrap(), [].into());
    }
    assert_eq!((node.memory_used(), node.free_memory()), (0, node.execution_memory().budget()));
    assert_eq!(ctx.cleaner().tracked(), 0);
}
