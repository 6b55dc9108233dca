//! Cached partitions on executors.

use std::sync::atomic::Ordering::SeqCst;

use charcloth_journal::Cause;

use super::pool::Cluster;
use super::programs::*;
use crate::journal::past;
use crate::support::*;

const ALL: [usize; 6] = [0, 1, 2, 3, 4, 5];

/// Sixty pairs that are all stored at `level`, and a probe of any that are computed again.
fn filled(cluster: &Cluster, level: StorageLevel) -> (Rdd<Pair>, Probe) {
    let probe = Probe::new();
    let rdd = cluster.call(probed, (cluster.call(pairs, 60), probe.clone()));
    assert_eq!(rdd.persist(level).unwrap().count().run(), 60);
    assert_eq!(probe.computed.take_sorted(), ALL);
    cluster.pool.stages.take();
    (rdd, probe)
}

fn copies(cluster: &Cluster, rdd: &Rdd<Pair>) -> Vec<usize> {
    ALL.iter().map(|at| cluster.pool.holders(&block(rdd, *at)).len()).collect()
}

#[test]
fn tasks_prefer_the_holders_of_what_they_read_through_narrow_steps() {
    fn rearranged(ctx: &RddContext, cached: Rdd<Pair>) -> Rdd<Pair> {
        pairs(ctx, 6).union(&add_one(ctx, cached)).coalesce(6)
    }

    let cluster = Cluster::new();
    let (rdd, _) = filled(&cluster, StorageLevel::MEMORY_ONLY);
    let mut builders = builders();
    builders.register(rearranged);
    // Only the driver has the builder, so the tasks are made and then refused.
    let error = builders.call(&cluster.driver, rearranged, rdd.clone()).count().error();
    assert_says(error, "rearranged: it is not registered");
    let tasks = cluster.pool.stages.take().remove(0).tasks;
    let holders = [0, 2, 4].map(|at| cluster.pool.holders(&block(&rdd, at)));
    let expected = [vec![], vec![], vec![]].into_iter().chain(holders).collect_vec();
    assert_eq!(tasks.into_iter().map(|task| task.preferred).collect_vec(), expected);
}

#[test]
fn a_task_elsewhere_reads_the_remote_copy_at_every_level() {
    for level in levels() {
        let cluster = Cluster::new();
        let (rdd, probe) = filled(&cluster, level);
        cluster.pool.avoids_holders.store(true, SeqCst);
        assert_eq!((rdd.count().run(), cluster.call(total, rdd.clone()).run()), (60, 1770));
        assert!(probe.computed.take().is_empty());
        assert_eq!(copies(&cluster, &rdd), [usize::from(level.replication()); 6]);
        assert_eq!(rdd.storage_info().run().cached_partitions, 6);
        rdd.unpersist_and_wait().run();
        assert_eq!((rdd.count().run(), cluster.driver.blocks()), (60, vec![]));
    }
}

#[test]
fn a_cache_without_a_codec_is_computed_again_elsewhere() {
    let (cluster, probe) = (Cluster::new(), Probe::new());
    let source = cluster.call(probed, (cluster.call(pairs, 60), probe.clone()));
    let rdd = cluster.call(inner_cache, source);
    for (avoids, computed) in [(false, &ALL[..]), (false, &[]), (true, &ALL)] {
        cluster.pool.avoids_holders.store(avoids, SeqCst);
        assert_eq!(cluster.call(total, rdd.clone()).run(), 1890);
        assert_eq!(probe.computed.take_sorted(), computed);
    }
}

#[test]
fn a_kill_costs_only_the_partitions_that_had_no_second_copy() {
    for level in [StorageLevel::MEMORY_ONLY, StorageLevel::MEMORY_ONLY_2] {
        for is_noticed in [true, false] {
            let cluster = Cluster::new();
            cluster.pool.remembers_the_dead.store(!is_noticed, SeqCst);
            let (rdd, probe) = filled(&cluster, level);
            let is_alone = |at: &usize| copies(&cluster, &rdd)[*at] == 1;
            let held = cluster.pool.executors[0].app.cached(&rdd);
            let lost = held.into_iter().filter(is_alone).collect_vec();
            assert_eq!(lost.len(), if level.replication() == 1 { 2 } else { 0 });
            cluster.pool.kill(0);
            assert_eq!(cluster.call(total, rdd).run(), 1770);
            assert_eq!(probe.computed.take_sorted(), lost);
        }
    }
}

#[test]
fn a_kill_does_not_rerun_the_stages_beneath_a_cache_that_survives() {
    let (cluster, probe) = (Cluster::new(), Probe::new());
    let source = cluster.call(probed, (cluster.call(pairs, 60), probe.clone()));
    let cached = cluster.call(sums, source).persist(StorageLevel::MEMORY_ONLY_2).unwrap();
    assert_eq!((cached.count().run(), probe.computed.take_sorted()), (7, ALL.to_vec()));
    cluster.pool.kill_after(6);
    assert_eq!(cluster.call(total, cluster.call(sums, cluster.call(add_one, cached))).run(), 1777);
    assert!(probe.computed.take().is_empty());
}

#[test]
fn a_replica_from_a_task_that_never_replied_loses_no_update() {
    let cluster = Cluster::new();
    let seen = cluster.driver.accumulator(0);
    let rdd = cluster.call(counted, (cluster.call(pairs, 60), seen.clone()));
    let rdd = rdd.persist(StorageLevel::DISK_ONLY_3).unwrap();
    cluster.pool.kill_after(0);
    for _ in 0..2 {
        assert_eq!((rdd.count().run(), seen.value()), (60, 60));
    }
}

#[test]
fn a_leaving_executor_computes_what_it_cannot_store() {
    let cluster = Cluster::new();
    cluster.pool.executors[0].app.block_manager().start_leaving();
    let rdd = cluster.call(pairs, 60).cache();
    assert_eq!(cluster.call(sums, rdd.clone()).collect().run(), alone(60, sums));
    assert_eq!(rdd.storage_info().run().cached_partitions, 4);
}

#[test]
fn nothing_is_computed_again_after_a_decommissioning() {
    for is_noticed in [true, false] {
        let (cluster, mapped) = (Cluster::new(), Probe::new());
        cluster.pool.remembers_the_dead.store(!is_noticed, SeqCst);
        let (cached, probe) = filled(&cluster, StorageLevel::MEMORY_ONLY);
        let shuffled = cluster.call(sums, cluster.call(probed, (cached.clone(), mapped.clone())));
        let expected = shuffled.collect().run();
        mapped.computed.take();

        for executor in 0..2 {
            let blocks = cluster.pool.executors[executor].app.block_manager();
            assert!(block_on(blocks.migrate(&Default::default())).lost.is_empty());
            cluster.pool.kill(executor);
            assert_eq!(shuffled.collect().run(), expected);
            assert_eq!(cluster.call(total, cached.clone()).run(), 1770);
        }
        assert_eq!((probe.computed.take(), mapped.computed.take()), (vec![], vec![]));
    }
}

#[test]
fn the_driver_counts_hits_and_tells_an_eviction_from_a_lost_executor() {
    let cluster = Cluster::new();
    let (rdd, _) = filled(&cluster, StorageLevel::MEMORY_ONLY);
    cluster.pool.avoids_holders.store(true, SeqCst);
    rdd.count().run();
    assert_eq!(past(&cluster.driver), (6, vec![]));

    cluster.pool.avoids_holders.store(false, SeqCst);
    let held = cluster.executors().map(|app| {
        ALL.iter().filter(|at| app.block_manager().status(&block(&rdd, **at)).is_some()).count()
    });
    let [lost, evicted, kept] = held.map(|count| count as u64).collect_array().unwrap();
    cluster.executors().nth(1).unwrap().evict_all();
    cluster.pool.kill(0);
    rdd.count().run();
    let causes = vec![(Cause::Lost, lost), (Cause::Evicted, evicted)];
    assert_eq!(past(&cluster.driver), (6 + kept, causes));
}
