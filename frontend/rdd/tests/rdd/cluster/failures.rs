//! Errors on executors, and programs that cannot run there.

use bytes::Bytes;
use futures::TryStreamExt;

use super::pool::Cluster;
use super::programs::*;
use crate::support::*;

#[test]
fn a_failed_task_has_the_text_and_kind_that_it_has_in_one_process() {
    let cluster = Cluster::new();
    for panics in [false, true] {
        let rdd = cluster.call(failing, (cluster.call(pairs, 60), 25, panics));
        for error in [rdd.count().error(), rdd.stream().try_collect::<Vec<_>>().error()] {
            assert_says(&error, &format!("RDD {} (try_map at ", rdd.id()));
            let RddError::Task { partition: 2, attempts: 4, cause, .. } = error else {
                panic!("{error}")
            };
            match *cause {
                RddError::Panic(message) => assert_eq!((&*message, panics), ("no more", true)),
                RddError::User(error) => {
                    assert_eq!((&*error.to_string(), panics), ("unlucky", false))
                }
                other => panic!("{other}"),
            }
        }
    }
}

#[test]
fn a_changed_file_is_named() {
    let cluster = Cluster::new();
    let path = cluster.driver.write("in", "a\nb\n");
    let text = cluster.call(lines, path.clone());
    assert_eq!(text.count().run(), 2);
    cluster.driver.write("in", "a\nb\nc\n");
    assert!(matches!(cause(text.count()), RddError::SourceChanged(file) if file == path));
}

#[test]
fn a_failed_save_removes_the_parts_that_executors_wrote() {
    let cluster = Cluster::new();
    let rdd = cluster.call(failing, (cluster.call(pairs, 60), 25, false));
    assert_says(cluster.call(saved, (rdd, cluster.driver.path("out"))).error(), "unlucky");
    cluster.assert_empty();
}

#[test]
fn a_closure_outside_a_builder_is_refused_on_the_driver_with_advice() {
    let cluster = Cluster::new();
    let rdd = cluster.call(pairs, 60);
    let stray = rdd.filter(|_| true);
    let (step, action) = (format!("(filter at {}", file!()), format!("the action at {}", file!()));
    for (error, place) in [
        (stray.count().error(), &step),
        (stray.stream().try_collect::<Vec<_>>().error(), &step),
        (cluster.call(total, cluster.call(sums, stray)).error(), &step),
        (rdd.for_each(|_| ()).error(), &action),
    ] {
        assert!(matches!(error, RddError::NotPortable(_)));
        assert_says(&error, place);
        assert_says(&error, "function that is given to `register`");
    }
    assert!(cluster.stage_sizes().is_empty());
}

#[test]
fn the_executors_own_error_fails_the_job() {
    let cluster = Cluster::new();
    (0..3).for_each(|executor| cluster.pool.kill(executor));
    let error = cluster.call(pairs, 6).count().error();
    assert!(matches!(error, RddError::Executors(_)));
    assert_says(error, "no executor is left");
}

#[test]
fn a_bad_description_or_partition_is_a_failure_in_the_reply() {
    let cluster = Cluster::new();
    cluster.call(pairs, 6).count().run();
    let (good, executor) = (cluster.pool.stages.take().remove(0), &cluster.pool.executors[0]);
    let reply = |description: Bytes, partition| {
        block_on(executor.builders.run_task(&executor.app, description, partition))
    };
    for length in 0..good.description.len() {
        let reply = reply(good.description.slice(..length), 0);
        assert_says(String::from_utf8_lossy(&reply), "a malformed");
    }
    // The last bytes of the failure are its partition and the count.
    assert!(reply(good.description, 9).ends_with(&[9, 6]));
}

#[test]
fn a_dropped_task_stops_and_leaves_nothing() {
    let (cluster, probe) = (Cluster::new(), Probe::new());
    let seen = cluster.driver.accumulator(0);
    let source = cluster.call(counted, (cluster.call(pairs, 60), seen.clone()));
    let rdd = cluster.call(sums, cluster.call(held, (source, probe.clone())));
    let job = start(rdd.count());
    probe.gate.wait_for(6);
    drop(job);
    cluster.pool.wait_until_idle();
    probe.gate.open();
    cluster.executors().for_each(|executor| executor.wait_for_cancelled_tasks());
    assert_eq!((cluster.driver.blocks(), seen.value()), (vec![], 0));
    assert_eq!((rdd.count().run(), seen.value()), (7, 60));
}
