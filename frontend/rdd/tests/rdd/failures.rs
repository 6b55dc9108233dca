//! Tasks that fail, jobs that are cancelled, and misuse.

use std::num::ParseIntError;
use std::panic::panic_any;
use std::sync::Arc;

use charcloth_storage_core::BlockManager;

use crate::support::*;

#[test]
fn only_the_failed_task_is_tried_again() {
    let app = App::new();
    let (rdd, computed) = watch(&app.range(0..9, 3));
    assert_eq!(sorted(&failing_at(&rdd, 4, 3).repartition(2)), numbers(0..9));
    assert_eq!(computed.take_sorted(), [0, 1, 1, 1, 1, 2]);
}

#[test]
fn a_task_that_fails_too_often_fails_its_job_and_says_where() {
    let app = App::with_settings(|settings| settings.max_task_failures = 2.try_into().unwrap());
    let rdd = failing_at(&app.range(0..9, 3), 4, 2).named("orders");
    let error = rdd.count().error();
    assert!(matches!(error, RddError::Task { partition: 1, attempts: 2, .. }));
    assert_says(&error, "'orders' (try_map at ");
    assert_says(&error, "flaky");
    assert_eq!(rdd.count().run(), 9);
}

#[test]
fn each_fallible_step_gives_back_its_closures_error() {
    let rdd = App::new().range(0..4, 2);
    let parse = |_: &i64| "x".parse::<i64>();
    let steps = [
        rdd.try_map(parse),
        rdd.try_filter(move |n| parse(n).map(|_| true)),
        rdd.try_flat_map(move |n, out| parse(n).map(|n| out.push(n))),
        rdd.key_by(|n| *n).try_map_values(parse).values(),
        rdd.try_map_partitions(move |all, out| all.try_for_each(|n| parse(n).map(|n| out.push(n)))),
    ];
    let jobs = steps.map(|rdd| rdd.cache().repartition(1).count().map(drop));
    for job in jobs.into_iter().chain([rdd.try_for_each(move |n| parse(n).map(drop))]) {
        assert_eq!(job.error().user_error::<ParseIntError>(), parse(&0).err().as_ref());
    }
}

#[test]
fn a_closure_that_runs_on_cannot_hide_the_failure_before_or_after_it() {
    let rdd = App::new().range(0..4, 1);
    let broken = failing_at(&rdd, 2, usize::MAX);
    let jobs = [
        broken.map_partitions(|all, out| out.push(all.into_iter().sum::<i64>())).count(),
        broken.map_partitions(|all, out| out.push(all.into_iter().nth(3).unwrap())).count(),
        failing_at(&rdd.flat_map(|_, out| (0..4).for_each(|n| out.push(n))), 2, 4).count(),
    ];
    jobs.into_iter().for_each(|job| assert_says(cause(job), "flaky"));
}

#[test]
fn a_closure_does_not_fail_for_records_that_take_cut_short() {
    let checked = App::new().range(0..4, 1).map_partitions(|all, out| {
        let mut count = 0;
        all.for_each(|record| {
            count += 1;
            out.lend(record);
        });
        assert_eq!(count, 4);
    });
    assert_eq!(checked.take(2).run(), [0, 1]);
}

#[test]
fn a_panic_fails_the_job_with_its_message_and_leaks_nothing() {
    let app = App::with_memory(64 << 10);
    type Panic = fn(i64) -> i64;
    let panics: [(Panic, _); _] = [
        (|_| panic!("plain"), "plain"),
        (|n| panic!("at {n}"), "at 9000"),
        (|n| panic_any(n), "not text"),
    ];
    for (panic, message) in panics {
        let rdd = app.range(0..10_000, 2).map(move |&n| if n == 9000 { panic(n) } else { n });
        let rdd = watch(&rdd.persist(StorageLevel::MEMORY_AND_DISK).unwrap()).0.cache();
        let cause = cause(rdd.distinct().count());
        assert!(matches!(cause, RddError::Panic(_)));
        assert_says(cause, message);
    }
    app.assert_empty();
    assert_eq!(app.range(0..9, 3).count().run(), 9);
}

#[test]
fn a_failed_job_stops_its_other_tasks_and_starts_no_more() {
    let app = App::new();
    let (rdd, computed) = watch(&app.range(0..i64::MAX, 50));
    assert_says(failing_at(&rdd, 0, 4).count().error(), "flaky");
    assert!(computed.take().iter().all(|&partition| partition < 2));
}

/// The same numbers, of which one waits at the gate, once enough have passed to fill memory.
fn well_under_way(gate: &Gate, rdd: &Rdd<i64>) -> Rdd<i64> {
    let (gate, passed) = (gate.clone(), Counter::default());
    rdd.map(move |&n| {
        if passed.next() == 10_000 {
            gate.pass();
        }
        n
    })
}

#[test]
fn dropping_a_job_stops_endless_tasks_and_frees_what_they_held() {
    let app = App::with(|mut setup| {
        setup.settings.cores = 1.try_into().unwrap();
        Setup { blocks: setup.blocks.memory(64 << 10), ..setup }
    });
    let one = app.range(0..1, 1);
    let endless = [
        app.range(0..i64::MAX, 3),
        one.flat_map(|_, out| out.extend(0..)),
        one.map_partitions(|_, out| {
            while !out.is_closed() {
                out.push(0);
            }
        }),
    ];
    let uses: [Transform<i64>; _] = [
        Rdd::clone,
        Rdd::cache,
        Rdd::distinct,
        |rdd| rdd.persist(StorageLevel::DISK_ONLY).unwrap(),
        |rdd| rdd.coalesce(1).sort_by(|n| *n),
    ];
    for (source, using) in endless.iter().cartesian_product(uses) {
        let gate = Gate::default();
        let job = start(using(&well_under_way(&gate, source)).count());
        gate.wait_for(1);
        drop(job);
        gate.open();
        // With one thread, this runs only once the cancelled tasks have ended.
        assert_eq!(one.count().run(), 1);
        app.assert_empty();
    }
}

#[test]
fn a_job_takes_over_the_partition_that_a_cancelled_one_was_computing() {
    let (app, gate) = (App::new(), Gate::default());
    let rdd = gate.before(&app.range(0..5, 1)).cache();
    let cancelled = start(rdd.count());
    gate.wait_for(1);
    let waiting = start(rdd.collect());
    drop(cancelled);
    gate.open();
    assert_eq!((waiting.run(), app.cached(&rdd)), (numbers(0..5), vec![0]));
}

#[test]
fn a_job_inside_a_task_is_refused() {
    let app = App::new();
    let inner = app.range(0..3, 1).repartition(2);
    let error = app.range(0..4, 4).try_map(move |_| block_on(inner.count())).count().error();
    assert!(matches!(error.user_error(), Some(RddError::NestedJob)));
}

#[test]
fn rdds_of_two_contexts_are_not_combined() {
    let (ours, theirs) = (App::new().pairs(4, 2, 2), App::new().pairs(4, 2, 2));
    for job in [ours.union(&theirs).count(), ours.join(&theirs).count()] {
        assert_says(job.error(), "different contexts");
    }
}

#[test]
fn an_rdd_is_unharmed_by_being_combined_with_another_contexts() {
    let (app, other) = (App::new(), App::new());
    let lengths = app.text_file(app.write("text", "abc")).map(|line| line.len() as i64);
    // Each context counts its ids from the same number.
    assert_says(lengths.union(&other.range(0..1, 1)).count().error(), "different contexts");
    assert_eq!(lengths.collect().run(), [3]);
}

#[test]
fn a_runner_that_drops_a_task_fails_the_job() {
    struct Careless;

    impl StageRunner for Careless {
        fn run(&self, stage: Stage) {
            for task in stage.tasks.into_iter().skip(1) {
                std::thread::spawn(|| task.run());
            }
        }
    }

    let blocks = BlockManager::builder().build().unwrap();
    let builder = RddContext::builder().stage_runner(Arc::new(Careless));
    let context = builder.build(blocks, App::new().cleaner().clone()).unwrap();
    assert!(matches!(context.range(0..4, 2).count().error(), RddError::Abandoned));
}

#[test]
fn a_job_that_needs_blocks_fails_once_the_block_manager_has_stopped() {
    let app = App::new();
    let rdd = app.range(0..4, 2);
    let stored = [rdd.repartition(2), rdd.map(|n| *n).cache()];
    app.block_manager().stop();
    stored.iter().for_each(|rdd| assert_says(rdd.count().error(), "has stopped"));
}
