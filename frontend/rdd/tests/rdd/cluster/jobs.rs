//! Each source, step and action, on executors.

use std::fs;

use futures::{StreamExt, TryStreamExt, stream};

use super::pool::Cluster;
use super::programs::*;
use crate::support::*;

#[test]
fn every_kind_of_step_gives_the_records_of_one_process_in_their_order() {
    for (memory, count) in [(64 << 20, 300), (NO_MEMORY, 20_000)] {
        let cluster = Cluster::with(|setup| Setup { blocks: setup.blocks.memory(memory), ..setup });
        let rdd = cluster.call(everything, cluster.call(pairs, count));
        assert_eq!(rdd.collect().run(), alone(count, everything));
        assert_eq!(cluster.driver.stages.take(), []);
        drop(rdd);
        cluster.assert_empty();
    }
}

#[test]
fn actions_without_closures_run_on_what_a_builder_returned() {
    let cluster = Cluster::new();
    let (rdd, all) = (cluster.call(pairs, 60), alone(60, |_, pairs| pairs));
    assert_eq!((rdd.count().run(), rdd.first().run()), (60, Some(all[0])));
    assert_eq!(cluster.stage_sizes(), [6, 1]);
    assert_eq!((rdd.take(45).run(), cluster.stage_sizes()), (all[..45].to_vec(), vec![1, 3, 2]));
    assert_eq!(rdd.stream().try_collect::<Vec<_>>().run(), all);
    assert_eq!(rdd.stream_partition(1).try_collect::<Vec<_>>().run(), all[10..20]);
}

#[test]
fn a_builders_actions_run_with_its_closures_broadcasts_and_accumulators() {
    let cluster = Cluster::new();
    let (factor, seen) = (cluster.driver.broadcast(10).run(), cluster.driver.accumulator(0));
    let rdd = cluster.call(scaled, (cluster.call(pairs, 10), factor));
    assert_eq!(cluster.call(total, rdd.clone()).run(), 450);
    cluster.call(each_counted, (rdd.clone(), seen.clone())).run();
    assert_eq!((seen.value(), cluster.call(tallied, rdd).run()), (10, 110));
    drop(seen);
    cluster.assert_empty();
}

#[test]
fn a_finished_stage_is_skipped_and_jobs_that_need_it_at_once_share_it() {
    let (cluster, probe) = (Cluster::new(), Probe::new());
    let source = cluster.call(probed, (cluster.call(pairs, 60), probe.clone()));
    let rdd = cluster.call(sums, cluster.call(held, (source, probe.clone())));
    let (parked, other) = (start(rdd.count()), start(rdd.count()));
    probe.gate.open();
    assert_eq!((other.run(), parked.run(), rdd.count().run()), (7, 7, 7));
    assert_eq!(probe.computed.take_sorted(), [0, 1, 2, 3, 4, 5]);
    assert_says(rdd.to_debug_string().run(), "6 tasks, 6 finished");
}

#[test]
fn only_a_reducers_own_chunks_travel() {
    let cluster = Cluster::new();
    let served = || cluster.executors().map(|app| app.block_manager().bytes_served()).sum::<u64>();
    let placed = cluster.call(split_at, (cluster.call(pairs, 60_000), 1));
    assert_eq!(placed.first().run(), Some((0, 0)));
    let read = |partition| {
        let before = served();
        block_on(placed.stream_partition(partition).count());
        served() - before
    };
    assert!(3 * read(0) < read(1));
}

#[test]
fn the_default_parallelism_is_the_executors_cores_when_the_builder_is_called() {
    let cluster = Cluster::new();
    let before = cluster.call(spread, ());
    cluster.pool.kill(0);
    let partitions = |rdd: Rdd<i64>| rdd.collect_partitions().run().len();
    assert_eq!((partitions(before), partitions(cluster.call(spread, ()))), (6, 4));
}

#[test]
fn text_is_read_in_the_drivers_splits_and_saved_by_either_route() {
    let cluster = Cluster::new();
    let driver = &cluster.driver;
    cluster.call(saved, (cluster.call(pairs, 12), driver.path("first"))).run();
    let text = cluster.call(lines, driver.path("first"));
    assert_eq!(text.collect().run(), (0..12).map(|n| n.to_string()).collect_vec());
    driver.write("first/late", "late");
    text.save_as_text_file(driver.path("second")).run();
    assert_eq!(files_under(driver.path("second").as_ref()).len(), 7);
    assert_eq!(fs::read_to_string(driver.path("second/part-00005")).unwrap(), "10\n11\n");
}

#[test]
fn a_checkpoint_is_written_and_read_by_executors() {
    let (cluster, probe) = (Cluster::new(), Probe::new());
    let rdd = cluster.call(sums, cluster.call(probed, (cluster.call(pairs, 60), probe.clone())));
    rdd.checkpoint().run();
    cluster.driver.clean();
    assert_eq!((cluster.driver.blocks(), probe.computed.take().len()), (vec![], 6));
    assert_eq!(rdd.collect().run(), alone(60, sums));
    assert_eq!(cluster.call(total, cluster.call(sums, rdd)).run(), 1770);
    assert!(probe.computed.take().is_empty());
    cluster.assert_empty();
}

#[test]
fn the_drivers_own_records_may_be_arguments() {
    let cluster = Cluster::new();
    let (driver, records) = (&cluster.driver, alone(60, |_, pairs| pairs));
    let received = driver.receive(stream::iter(records.clone())).run();
    let given = driver.parallelize(records, 5).cache();
    let decoded = driver.receive(stream::iter(0..60)).run().key_by(|n| n % 7).on_driver();
    for rdd in [received, given, decoded] {
        assert_eq!(rdd.count().run(), 60);
        for _ in 0..2 {
            assert_eq!(cluster.call(total, cluster.call(sums, rdd.clone())).run(), 1770);
        }
    }
    cluster.assert_empty();
}

#[test]
fn steps_on_the_driver_read_what_executors_compute() {
    let cluster = Cluster::new();
    let remote = cluster.call(sums, cluster.driver.parallelize(alone(60, |_, pairs| pairs), 6));
    let local = remote.map(|(_, sum)| (0, *sum)).reduce_by_key(|a, b| a + b).on_driver();
    assert_eq!(local.collect().run(), [(0, 1770)]);
    assert_eq!(cluster.call(add_one, local).collect().run(), [(0, 1771)]);
    drop(remote);
    cluster.assert_empty();
}
