//! Accumulators, and the visibility of cached partitions that keeps them right.

use crate::support::*;

fn tracking(is_on: bool) -> App {
    App::with_settings(|settings| settings.visibility_tracking = is_on)
}

/// A cached partition of ten numbers, and how many were computed by tasks that succeeded.
fn counted(app: &App) -> (Rdd<i64>, Accumulator<u64>) {
    let seen = app.accumulator(0);
    (counting(&app.range(0..10, 1), &seen).cache(), seen)
}

/// Starts a job whose task has stored `rdd` and waits at the gate, and will then fail so often.
fn held_after_storing(rdd: &Rdd<i64>, failures: usize) -> (Job<u64>, Gate) {
    let gate = Gate::default();
    let job = start(failing_at(&gate.before(rdd), 0, failures).count());
    gate.wait_for(1);
    (job, gate)
}

#[test]
fn accumulators_of_several_types_sum_their_own_updates() {
    let app = App::new();
    let sums = (app.accumulator(100_i64), app.accumulator(0_i64), app.accumulator(Vec::new()));
    let (sum, count, odd) = sums.clone();
    let job = app.range(0..6, 3).for_each(move |&n| {
        sums.0.add(n);
        sums.1.add(1);
        sums.2.add(Vec::from_iter((n % 2 == 1).then_some(n)));
    });
    job.run();
    count.add(10);
    assert_eq!((sum.reset(), sum.value(), count.value()), (115, 0, 16));
    assert_eq!(odd.value().into_iter().sorted().collect_vec(), [1, 3, 5]);
}

#[test]
fn a_retried_task_counts_once_and_a_failed_one_not_at_all() {
    let app = App::new();
    let seen = app.accumulator(0);
    let rdd = counting(&app.range(0..10, 1), &seen);
    failing_at(&rdd, 7, 4).count().error();
    assert_eq!(seen.value(), 0);
    let shuffled = failing_at(&failing_at(&rdd, 7, 3).repartition(2), 3, 3);
    for _ in 0..2 {
        shuffled.count().run();
        assert_eq!(seen.value(), 10);
    }
}

#[test]
fn a_partition_counts_again_only_when_it_is_computed_again() {
    let app = App::new();
    let (rdd, seen) = counted(&app);
    rdd.union(&rdd).coalesce(1).count().run();
    rdd.count().run();
    assert_eq!(seen.value(), 10);
    app.evict_all();
    rdd.count().run();
    assert_eq!(seen.value(), 20);
}

#[test]
fn a_retry_loses_the_updates_of_what_it_cached_only_without_tracking() {
    for (is_on, expected) in [(true, 10), (false, 0)] {
        let app = tracking(is_on);
        let (rdd, seen) = counted(&app);
        assert_eq!(failing_at(&rdd.map(|n| *n).cache(), 5, 2).count().run(), 10);
        rdd.count().run();
        assert_eq!(seen.value(), expected);
    }
}

#[test]
fn a_failed_or_cancelled_task_leaves_its_block_only_without_tracking() {
    for is_on in [true, false] {
        let app = tracking(is_on);
        let (failed, cancelled) = (counted(&app).0, counted(&app).0);
        failing_at(&failed, 5, 4).count().error();
        let (job, gate) = held_after_storing(&cancelled, 0);
        drop(job);
        gate.open();
        app.wait_for_cancelled_tasks();
        assert_eq!([&failed, &cancelled].map(|rdd| app.cached(rdd).is_empty()), [is_on; 2]);
    }
}

#[test]
fn a_task_computes_an_invisible_block_itself_and_its_success_makes_that_visible() {
    for (is_on, expected) in [(true, 10), (false, 0)] {
        let app = tracking(is_on);
        let (rdd, seen) = counted(&app);
        let (first, gate) = held_after_storing(&rdd, 4);
        assert_eq!(rdd.collect().run(), numbers(0..10));
        assert_eq!(seen.value(), expected);

        gate.open();
        first.error();
        rdd.count().run();
        assert_eq!((seen.value(), app.cached(&rdd)), (expected, vec![0]));
    }
}

#[test]
fn a_task_that_computes_an_invisible_block_gives_what_it_computed() {
    let app = App::new();
    let (seen, made) = (app.accumulator(0), Counter::default());
    let rdd = counting(&app.range(0..2, 1), &seen).map(move |_| made.next() as i64).cache();
    let (first, gate) = held_after_storing(&rdd, 0);
    assert_eq!(rdd.collect().run(), [2, 3]);
    gate.open();
    first.run();
}

#[test]
fn an_invisible_block_that_updated_nothing_is_shared() {
    let app = App::new();
    let (rdd, computed) = watch(&app.range(0..10, 1));
    let (first, gate) = held_after_storing(&rdd.cache(), 4);
    assert_eq!(rdd.count().run(), 10);
    gate.open();
    first.error();
    assert_eq!((computed.take(), app.cached(&rdd)), (vec![0], vec![0]));
}

#[test]
fn a_task_that_computes_only_part_of_an_invisible_block_does_not_make_it_visible() {
    let app = App::new();
    let (rdd, seen) = counted(&app);
    let (first, gate) = held_after_storing(&rdd, 1);
    assert_eq!(rdd.take(2).run(), [0, 1]);
    seen.reset();
    gate.open();
    assert_eq!((first.run(), seen.value()), (10, 10));
}

#[test]
fn a_failed_tasks_block_stays_invisible_while_something_holds_it_open() {
    let app = App::new();
    let (rdd, seen) = counted(&app);
    let (first, gate) = held_after_storing(&rdd, 1);
    let reader = app.block_manager().get(&block(&rdd, 0)).run().unwrap();
    gate.open();
    assert_eq!((first.run(), seen.value()), (10, 10));
    drop(reader);
}
