//! What is told of jobs, hits and recomputations.

use std::fs;

use charcloth_journal::{Cause, JobRecord, State};

use crate::support::*;

/// The hits of the one persisted RDD, and its recomputed partitions by cause.
pub fn past(ctx: &RddContext) -> (u64, Vec<(Cause, u64)>) {
    let rdd = ctx.persisted().run().into_iter().exactly_one().unwrap();
    (rdd.hits, rdd.recomputations.totals.into_iter().collect())
}

fn last_job(app: &App) -> JobRecord {
    app.journal().jobs().remove(0)
}

#[test]
fn an_evicted_partition_is_told_from_a_first_computation_and_a_hit() {
    let app = App::new();
    let rdd = app.range(0..100, 4).cache();
    rdd.first().run();
    rdd.count().run();
    assert_eq!(past(&app), (1, vec![]));
    app.evict_all();
    rdd.count().run();
    assert_eq!(past(&app), (1, vec![(Cause::Evicted, 4)]));

    rdd.unpersist();
    assert!(app.persisted().run().is_empty());
    rdd.cache().count().run();
    assert_eq!(past(&app), (0, vec![]));
}

#[test]
fn a_partition_whose_file_is_damaged_or_gone_was_lost() {
    let app = App::new();
    let rdd = app.range(0..100, 4).persist(StorageLevel::DISK_ONLY).unwrap();
    rdd.count().run();
    fs::remove_file(app.file_of(&block(&rdd, 1))).unwrap();
    flip_a_bit(&app.file_of(&block(&rdd, 2)), |length| length / 2);
    assert_eq!(rdd.collect().run(), numbers(0..100));
    assert_eq!(past(&app), (2, vec![(Cause::Lost, 2)]));
}

#[test]
fn a_partition_that_was_never_stored_did_not_fit() {
    let app = App::with_memory(NO_MEMORY);
    let rdd = app.range(0..100, 4).cache();
    rdd.count().run();
    rdd.first().run();
    assert_eq!(past(&app), (0, vec![(Cause::DidNotFit, 1)]));
}

#[test]
fn what_a_failed_attempt_computed_does_not_count() {
    let app = App::new();
    let rdd = app.range(0..100, 4).cache();
    assert_eq!(failing_at(&rdd, 7, 2).count().run(), 100);
    assert_eq!(past(&app), (0, vec![]));
}

#[test]
fn a_stage_is_skipped_for_its_output_or_for_a_cache_and_is_run_again_in_part() {
    let app = App::new();
    app.journal().keep_jobs();
    let sums = app.pairs(100, 10, 4).reduce_by_key(|a, b| a + b);
    let stages = || {
        sums.count().run();
        let job = last_job(&app);
        let run = job.stages.iter().map(|stage| (stage.shuffle, stage.succeeded));
        (run.collect_vec(), job.skipped().map(|step| step.id).collect_vec())
    };
    // The shuffled RDD is the parent of the one that sums it up.
    let shuffle = sums.id() - 1;
    let (map, result) = (Some(shuffle), (None, 4));
    let output = BlockId::ShuffleData { shuffle, map: 2, reduce: 0 };
    assert_eq!(stages(), (vec![(map, 4), result], vec![]));
    app.remove(&output);
    assert_eq!(stages(), (vec![(map, 1), result], vec![]));
    let _cached = sums.cache();
    assert_eq!(stages(), (vec![result], vec![shuffle]));
    app.remove(&output);
    assert_eq!(stages(), (vec![result], vec![shuffle]));
}

#[test]
fn a_job_that_is_dropped_is_cancelled_and_its_record_keeps_no_block() {
    let (app, gate) = (App::new(), Gate::default());
    app.journal().keep_jobs();
    let job = start(gate.before(&app.range(0..10, 1).cache()).count());
    gate.wait_for(1);
    assert_eq!(last_job(&app).state, State::Running);
    drop(job);
    let job = last_job(&app);
    assert_eq!((job.state, job.stages[0].state), (State::Cancelled, State::Cancelled));
    gate.open();
    app.wait_for_cancelled_tasks();
    app.clean();
    app.assert_empty();
}
