//! Lineages far deeper than a thread's stack could recurse.

use crate::support::*;

const DEPTH: i64 = 10_000;

/// Runs, describes and drops `depth` steps over a file's one pair, and gives the last one's pairs.
fn after(depth: i64, memory: u64, step: Transform<Pair>) -> Vec<Pair> {
    on_a_small_stack(move || {
        let app = App::with_memory(memory);
        // Under a file, no step knows its partitions until the first job.
        let path = app.write("text", "line");
        let first = app.text_file(&path).map(|_| (0, 0)).partition_by(1);
        let last = (0..depth).fold(first, |rdd, _| step(&rdd));
        let pairs = last.collect().run();
        assert!(last.to_debug_string().run().lines().count() > depth as usize);
        drop(last);
        std::fs::remove_file(path).unwrap();
        app.assert_empty();
        pairs
    })
}

fn add_one(rdd: &Rdd<Pair>) -> Rdd<Pair> {
    rdd.map_values(|n| n + 1)
}

#[test]
fn a_long_chain_of_maps_overflows_no_stack() {
    assert_eq!(after(DEPTH, 1 << 20, add_one), [(0, DEPTH)]);
}

#[test]
fn a_long_chain_of_shuffles_overflows_no_stack() {
    assert_eq!(after(DEPTH, 64 << 20, |rdd| add_one(rdd).repartition(1)), [(0, DEPTH)]);
}

#[test]
fn cached_steps_overflow_no_stack_whether_or_not_they_fit() {
    for memory in [64 << 20, NO_MEMORY] {
        assert_eq!(after(DEPTH, memory, |rdd| add_one(rdd).cache()), [(0, DEPTH)]);
    }
}

#[test]
fn a_union_may_grow_in_a_loop_at_either_end() {
    let steps: [Transform<Pair>; _] = [
        |rdd| rdd.union(&rdd.context().parallelize([(1, 1)], 1)),
        |rdd| rdd.context().parallelize([(1, 1)], 1).union(rdd),
    ];
    let [appended, prepended] = steps.map(|step| after(DEPTH, 1 << 20, step));
    assert_eq!((appended.len(), appended[0]), (DEPTH as usize + 1, (0, 0)));
    assert!(appended.iter().eq(prepended.iter().rev()));
}

#[test]
fn a_stage_of_steps_with_large_frames_overflows_no_stack() {
    let steps: [Transform<Pair>; _] = [
        |rdd| rdd.reduce_by_key(|a, b| a + b),
        |rdd| rdd.join(&rdd.context().parallelize([(0, 0_i64)], 1)).map_values(|pair| pair.0),
        |rdd| rdd.sort_by(|pair| *pair),
        |rdd| rdd.flat_map(|pair, out| out.extend([*pair])),
        |rdd| rdd.map_partitions(|all, out| all.for_each(|pair| out.lend(pair))),
        |rdd| rdd.union(&rdd.context().parallelize([], 1)).coalesce(1),
        |rdd| rdd.filter(|_| true).persist(StorageLevel::MEMORY_AND_DISK_SER).unwrap(),
    ];
    // The shallower ones are expected to fit the stack that a task's thread has already.
    for (step, depth) in steps.into_iter().cartesian_product([600, 1300, 4000]) {
        assert_eq!(after(depth, 64 << 20, step), [(0, 0)]);
    }
}

#[test]
fn a_loop_that_caches_each_step_computes_each_once() {
    on_a_small_stack(|| {
        let app = App::new();
        let (mut rdd, computed) = watch(&app.pairs(1, 1, 1));
        for round in 1..=DEPTH {
            let next = add_one(&rdd).cache();
            assert_eq!(next.collect().run(), [(0, round)]);
            std::mem::replace(&mut rdd, next).unpersist();
        }
        assert_eq!((computed.take(), app.blocks()), (vec![0], vec![block(&rdd, 0)]));
    });
}
