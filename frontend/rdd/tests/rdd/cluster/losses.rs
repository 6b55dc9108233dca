//! Executors that die, and replies that are lost.

use std::sync::atomic::Ordering::SeqCst;

use super::pool::Cluster;
use super::programs::*;
use crate::support::*;

#[test]
fn a_kill_at_any_task_changes_no_record_and_no_count() {
    let expected = alone(60, |ctx, pairs| sums(ctx, add_one(ctx, sums(ctx, pairs))));
    for (task, is_noticed) in (0..18).cartesian_product([true, false]) {
        let cluster = Cluster::new();
        cluster.pool.remembers_the_dead.store(!is_noticed, SeqCst);
        let seen = [(); 3].map(|()| cluster.driver.accumulator(0));
        let count = |rdd, stage: usize| cluster.call(counted, (rdd, seen[stage].clone()));
        let first = cluster.call(sums, count(cluster.call(pairs, 60), 0));
        let rdd = count(cluster.call(sums, cluster.call(add_one, count(first, 1))), 2);
        cluster.pool.kill_after(task);
        assert_eq!(rdd.collect().run(), expected);
        assert_eq!(seen.each_ref().map(Accumulator::value), [60, 7, 7]);
        assert_eq!(cluster.executors().count(), 2);
        drop((rdd, seen));
        cluster.assert_empty();
    }
}

#[test]
fn a_kill_under_running_tasks_changes_nothing() {
    for is_map_stage in [true, false] {
        let (cluster, probe) = (Cluster::new(), Probe::new());
        let hold = |rdd, here| if here { cluster.call(held, (rdd, probe.clone())) } else { rdd };
        let source = hold(cluster.call(pairs, 60), is_map_stage);
        let rdd = hold(cluster.call(split_at, (source, 3)), !is_map_stage);
        let records = std::thread::scope(|scope| {
            let job = scope.spawn(|| rdd.collect().run());
            probe.gate.wait_for(if is_map_stage { 6 } else { 2 });
            cluster.pool.kill(0);
            probe.gate.open();
            job.join().unwrap()
        });
        assert_eq!(records, alone(60, |ctx, pairs| split_at(ctx, (pairs, 3))));
    }
}

#[test]
fn after_a_kill_between_jobs_only_the_lost_map_tasks_run_again() {
    for is_noticed in [true, false] {
        let (cluster, probe) = (Cluster::new(), Probe::new());
        cluster.pool.remembers_the_dead.store(!is_noticed, SeqCst);
        let source = cluster.call(probed, (cluster.call(pairs, 60), probe.clone()));
        let rdd = cluster.call(sums, source);
        let expected = rdd.collect().run();
        probe.computed.take();
        cluster.pool.kill(1);
        assert_eq!((rdd.collect().run(), probe.computed.take_sorted()), (expected, vec![1, 4]));
    }
}

#[test]
fn a_task_that_runs_twice_on_one_executor_counts_once() {
    let cluster = Cluster::new();
    cluster.pool.repeats_tasks.store(true, SeqCst);
    let seen = cluster.driver.accumulator(0);
    let cached = cluster.call(counted, (cluster.call(pairs, 60), seen.clone())).cache();
    assert_eq!((cluster.call(sums, cached).collect().run(), seen.value()), (alone(60, sums), 60));
}

#[test]
fn a_task_that_reaches_a_stopped_executor_goes_elsewhere() {
    let cluster = Cluster::new();
    cluster.pool.executors[2].app.block_manager().stop();
    assert_eq!(cluster.call(sums, cluster.call(pairs, 60)).collect().run(), alone(60, sums));
}

#[test]
fn output_that_keeps_being_lost_fails_the_job_by_name() {
    let cluster = Cluster::with(|mut setup| {
        setup.settings.max_stage_attempts = 1.try_into().unwrap();
        setup
    });
    let rdd = cluster.call(split_at, (cluster.call(pairs, 60), 3));
    cluster.pool.remembers_the_dead.store(true, SeqCst);
    rdd.count().run();
    cluster.pool.kill(0);
    let error = rdd.count().error();
    assert!(matches!(error, RddError::ShuffleLost { shuffle, map: 0 } if shuffle == rdd.id()));
}
