//! What the journal keeps, and what it lets go.

use std::time::Duration;

use charcloth_journal::*;
use charcloth_storage_core::{BlockManager, BlockManagerId, StorageLevel};

const DONE: Result<(), String> = Ok(());

fn keeping() -> Journal {
    let journal = Journal::default();
    journal.keep_jobs();
    journal
}

fn begin(journal: &Journal) -> Recorder {
    journal.begin(JobKind::Action, None, || "count".into())
}

#[test]
fn a_journal_that_nobody_reads_asks_for_nothing() {
    let journal = Journal::default();
    let job = journal.begin(JobKind::Query, None, || unreachable!());
    job.describe(|| unreachable!());
    job.end(&DONE);
    assert!(journal.jobs().is_empty());
}

#[test]
fn short_jobs_push_out_each_other_but_not_one_that_runs() {
    let journal = keeping();
    let long = begin(&journal);
    (0..1000).for_each(|_| begin(&journal).end(&DONE));
    let ids: Vec<_> = journal.jobs().iter().map(|job| job.id).collect();
    assert_eq!(ids, Vec::from_iter((802..=1000).rev().chain([0])));

    drop(long);
    let states = [State::Running, State::Succeeded, State::Failed, State::Cancelled];
    assert_eq!(states.map(|state| journal.counts().of(state)), [0, 1000, 0, 1]);
}

#[test]
fn a_large_job_keeps_its_counts_and_only_some_of_its_details() {
    let journal = keeping();
    let job = journal.begin(JobKind::Action, None, || "é".repeat(5000).into());
    for shuffle in 0..201 {
        job.begin_stage(Some(shuffle), 20);
        for partition in 0..20 {
            let success = Some((BlockManagerId::unique(), Duration::ZERO));
            job.end_task(TaskRecord { partition, success });
        }
    }
    job.end(&Err::<(), _>("x".repeat(5000)));

    let job = journal.jobs().remove(0);
    assert_eq!((job.stages.len(), job.earlier_stages), (200, 1));
    assert!(
        job.stages.iter().all(|stage| (stage.state, stage.succeeded) == (State::Succeeded, 20))
    );
    assert_eq!(job.stages.iter().map(|stage| stage.ended.len()).sum::<usize>(), 980);
    assert_eq!(job.title, "é".repeat(2000) + "…");
    assert_eq!(job.error, Some("x".repeat(4000) + "…"));
}

#[test]
fn a_history_keeps_every_total_and_only_the_latest_entries() {
    let history = CacheHistory::default();
    for _ in 0..100 {
        history.record("t", Cause::Evicted, 2);
        history.record("t", Cause::Lost, 1);
    }
    let Recomputations { totals, latest } = history.recomputations();
    assert_eq!(Vec::from_iter(totals), [(Cause::Lost, 100), (Cause::Evicted, 200)]);
    assert_eq!((latest.len(), latest[0].cause), (50, Cause::Lost));
}

#[test]
fn a_block_was_evicted_only_if_it_had_no_disk_and_its_holder_lives() {
    let blocks = BlockManager::builder().build().unwrap();
    let cause = |level, holder| Cause::of_missing(level, Some(holder), &**blocks.master());
    let gone = BlockManagerId::unique();
    assert_eq!(cause(StorageLevel::MEMORY_ONLY, blocks.id()), Cause::Evicted);
    assert_eq!(cause(StorageLevel::MEMORY_ONLY, &gone), Cause::Lost);
    assert_eq!(cause(StorageLevel::MEMORY_AND_DISK, blocks.id()), Cause::Lost);
}
