//! What `tracing` hears. A process remembers which events are wanted, so this test has its own.

use std::io::{self, Read};

use charcloth_journal::{CacheHistory, Cause, JobKind, Journal};
use tracing::Level;

#[test]
fn events_are_traced_although_no_job_is_kept() {
    let (mut reader, writer) = io::pipe().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::DEBUG).without_time();
    let subscriber = subscriber.with_writer(std::sync::Mutex::new(writer)).finish();
    let journal = Journal::default();
    tracing::subscriber::with_default(subscriber, || {
        let job = journal.begin(JobKind::Action, None, || "count".into());
        job.begin_stage(Some(7), 2);
        CacheHistory::default().record("sales", Cause::Evicted, 3);
        job.end(&Err::<(), _>("no good"));
    });

    let mut heard = String::new();
    reader.read_to_string(&mut heard).unwrap();
    for part in [
        "DEBUG charcloth_journal::recorder: job began job=0 kind=action title=\"count\"\n",
        "DEBUG charcloth_journal::recorder: stage began job=0 shuffle=7 tasks=2\n",
        "INFO charcloth_journal::history: computed again cache=sales cause=evicted partitions=3\n",
        "DEBUG charcloth_journal::recorder: job ended job=0 state=failed duration=",
        " error=\"no good\"\n",
    ] {
        assert!(heard.contains(part), "{heard}");
    }
    assert!(journal.jobs().is_empty());
}
