//! What a stage costs to describe and to rebuild, and what it leaves.

use super::pool::Cluster;
use super::programs::*;
use crate::support::*;

#[test]
fn an_executor_calls_a_builder_once_for_all_the_tasks_and_stages_with_one_recipe() {
    let (cluster, probe) = (Cluster::new(), Probe::new());
    let rdd = cluster.call(rounds, (cluster.call(pairs, 7), 20, probe.clone()));
    assert_eq!(sorted(&rdd), (0..7).map(|n| (n, n + 20)).collect_vec());
    // Once on the driver. On each executor, once for the stage that reads the argument, and once
    // for the others.
    assert_eq!((probe.builds.get(), cluster.stage_sizes().len()), (1 + 3 * 2, 21));
}

#[test]
fn descriptions_do_not_grow_with_the_lineage_behind_a_shuffle_or_a_cache() {
    let cluster = Cluster::new();
    let mut rdd = cluster.call(pairs, 7);
    for _ in 0..50 {
        rdd = cluster.call(sums, cluster.call(add_one, rdd));
    }
    for _ in 0..50 {
        rdd = cluster.call(add_one, rdd).cache();
        assert_eq!(rdd.count().run(), 7);
    }
    assert_eq!(sorted(&rdd), (0..7).map(|n| (n, n + 100)).collect_vec());
    let sizes = cluster.pool.stages.take().into_iter().map(|stage| stage.description.len());
    assert!(sizes.max().unwrap() < 600);
}

#[test]
fn a_partitioner_of_the_users_is_kept_across_stages() {
    let cluster = Cluster::new();
    let placed = cluster.call(split_at, (cluster.call(pairs, 7), 3)).cache();
    let rdd = cluster.call(joined, (placed.clone(), placed));
    for stages in [vec![6, 2], vec![2]] {
        assert_eq!(rdd.collect().run(), (0..7).map(|n| (n, 2 * n)).collect_vec());
        assert_eq!(cluster.stage_sizes(), stages);
    }
}

#[test]
fn many_rounds_leave_no_block_and_few_lineages() {
    let cluster = Cluster::new();
    let (source, probe) = (cluster.call(pairs, 6).cache(), Probe::new());
    for round in 0..200 {
        let factor = cluster.driver.broadcast(round).run();
        let rdd =
            cluster.call(probed, (cluster.call(scaled, (source.clone(), factor)), probe.clone()));
        assert_eq!(cluster.call(total, cluster.call(sums, rdd)).run(), 15 * round);
    }
    drop(source);
    cluster.assert_empty();
    assert!(probe.holders() <= 2 + 3 * 8, "{} lineages are kept", probe.holders());
}
