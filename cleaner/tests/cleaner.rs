//! The cleaner, from outside. Tests wait on channels and on `idle`, never on the clock.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use charcloth_cleaner::Cleaned::{Broadcast, Rdd, Shuffle};
use charcloth_cleaner::{
    Cleaned, CleanerError, CleanerListener, CleanerSettings, ContextCleaner, Reference,
};
use futures::FutureExt;
use futures::executor::block_on;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A cleaner and what its last listener hears. The channel closes when the cleaner's thread ends.
fn start_with(
    settings: CleanerSettings,
    mut listeners: Vec<Arc<dyn CleanerListener>>,
) -> (Arc<ContextCleaner>, Receiver<Cleaned>) {
    let (tell, heard) = channel();
    listeners.push(Arc::new(move |what| tell.send(what).unwrap()));
    (ContextCleaner::start(settings, listeners).unwrap(), heard)
}

fn start() -> (Arc<ContextCleaner>, Receiver<Cleaned>) {
    start_with(CleanerSettings::default(), Vec::new())
}

fn heard_when_idle(cleaner: &ContextCleaner, heard: &Receiver<Cleaned>) -> Vec<Cleaned> {
    block_on(cleaner.idle());
    heard.try_iter().collect()
}

/// Registers a clean-up that drops `held`.
fn holding(cleaner: &ContextCleaner, what: Cleaned, held: impl Send + 'static) -> Reference {
    cleaner.register(what, async move {
        drop(held);
        Ok(())
    })
}

/// Queues a clean-up that drops `held` once the returned gate is dropped.
fn gated(
    cleaner: &ContextCleaner,
    what: Cleaned,
    held: impl Send + 'static,
) -> oneshot::Sender<()> {
    let (gate, opened) = oneshot::channel::<()>();
    drop(cleaner.register(what, async move {
        opened.await.ok();
        drop(held);
        Ok(())
    }));
    gate
}

#[test]
fn a_thing_is_cleaned_once_when_its_last_reference_goes() {
    let (cleaner, heard) = start();
    let resource = Arc::new(());
    let first = holding(&cleaner, Rdd(1), Arc::clone(&resource));
    let second = first.clone();
    drop(first);
    assert_eq!(heard_when_idle(&cleaner, &heard), []);
    assert_eq!((cleaner.tracked(), Arc::strong_count(&resource)), (1, 2));

    drop(second);
    assert_eq!(heard.recv(), Ok(Rdd(1)));
    assert_eq!((cleaner.tracked(), Arc::strong_count(&resource)), (0, 1));
    assert_eq!(heard_when_idle(&cleaner, &heard), []);
}

#[test]
fn without_reference_tracking_nothing_is_kept_or_cleaned() {
    let settings = CleanerSettings { reference_tracking: false, ..Default::default() };
    let (cleaner, heard) = start_with(settings, Vec::new());
    let resource = Arc::new(());
    let reference = holding(&cleaner, Rdd(1), Arc::clone(&resource));
    assert_eq!((cleaner.tracked(), Arc::strong_count(&resource)), (0, 1));
    drop(reference);
    assert_eq!(heard_when_idle(&cleaner, &heard), []);
}

#[test]
fn each_clean_up_waits_for_the_one_before() {
    let (cleaner, heard) = start();
    let gate = gated(&cleaner, Broadcast(1), ());
    drop(holding(&cleaner, Rdd(2), ()));
    drop(gate);
    assert_eq!(heard_when_idle(&cleaner, &heard), [Broadcast(1), Rdd(2)]);
}

#[test]
fn a_shuffle_holds_up_idle_but_not_the_next_clean_up() {
    let (cleaner, heard) = start();
    let gate = gated(&cleaner, Shuffle(1), holding(&cleaner, Rdd(3), ()));
    let mut idle = Box::pin(cleaner.idle());
    assert_eq!(idle.as_mut().now_or_never(), None);
    drop(holding(&cleaner, Rdd(2), ()));
    assert_eq!(heard.recv(), Ok(Rdd(2)));
    assert_eq!(idle.as_mut().now_or_never(), None);

    drop(gate);
    block_on(idle);
    assert_eq!(Vec::from_iter(heard.try_iter()), [Shuffle(1), Rdd(3)]);
}

#[test]
fn failures_and_panics_stop_nothing_else() {
    let faulty = Arc::new(|_| panic!("a faulty listener"));
    let (cleaner, heard) = start_with(CleanerSettings::default(), vec![faulty]);
    for what in [Rdd(1), Shuffle(1)] {
        drop(cleaner.register(what, async { Err("the disk has gone".into()) }));
        drop(cleaner.register(what, async { panic!("a faulty clean-up") }));
    }
    drop(holding(&cleaner, Rdd(2), ()));
    assert_eq!(heard_when_idle(&cleaner, &heard), [Rdd(2)]);
}

#[test]
fn a_clean_up_can_use_tokio_though_its_caller_has_no_runtime() {
    let (cleaner, heard) = start();
    drop(cleaner.register(Rdd(1), async { Ok(tokio::task::spawn_blocking(|| ()).await?) }));
    assert_eq!(heard_when_idle(&cleaner, &heard), [Rdd(1)]);
}

const CHAIN: u32 = 100_000;

fn chain(cleaner: &ContextCleaner, root: impl Send + 'static) -> Reference {
    (1..CHAIN).fold(holding(cleaner, Rdd(0), root), |parent, id| holding(cleaner, Rdd(id), parent))
}

#[test]
fn idle_waits_for_a_long_chain_of_clean_ups() {
    let (cleaner, heard) = start();
    drop(chain(&cleaner, ()));
    assert_eq!(heard_when_idle(&cleaner, &heard), Vec::from_iter((0..CHAIN).rev().map(Rdd)));
    assert_eq!(cleaner.tracked(), 0);
}

#[test]
fn references_that_outlive_the_cleaner_keep_nothing_and_clean_nothing() {
    let (cleaner, heard) = start();
    let (resource, freed) = channel::<()>();
    let reference = chain(&cleaner, resource);
    drop(cleaner);
    assert!(freed.recv().is_err());
    drop(reference);
    assert_eq!(Vec::from_iter(heard), []);
}

#[test]
fn clones_dropped_on_many_threads_clean_each_thing_once() {
    let (cleaner, heard) = start();
    let references = Vec::from_iter((0..1000).map(|id| holding(&cleaner, Rdd(id), ())));
    let together = &Barrier::new(4);
    thread::scope(|scope| {
        for clones in vec![references; 4] {
            scope.spawn(move || {
                together.wait();
                drop(clones);
            });
        }
    });
    let heard = heard_when_idle(&cleaner, &heard);
    assert_eq!(heard.len(), 1000);
    assert!((0..1000).all(|id| heard.contains(&Rdd(id))));
}

#[tokio::test]
async fn dropping_the_cleaner_finishes_even_what_waits_for_the_dropping_thread() {
    let (cleaner, heard) = start();
    let gate = gated(&cleaner, Shuffle(1), holding(&cleaner, Rdd(2), ()));
    drop(cleaner);
    drop(gate);
    assert_eq!(Vec::from_iter(heard), [Shuffle(1), Rdd(2)]);
}

#[test]
fn a_clean_up_may_drop_the_cleaner() {
    let (cleaner, heard) = start();
    let gate = gated(&cleaner, Rdd(1), Arc::clone(&cleaner));
    drop(holding(&cleaner, Rdd(2), ()));
    drop((cleaner, gate));
    assert_eq!(Vec::from_iter(heard), [Rdd(1), Rdd(2)]);
}

#[test]
fn a_sweep_releases_what_its_sweepers_let_go_even_if_one_panics() {
    let (cleaner, heard) = start();
    let owner = Arc::new(Mutex::new(vec![holding(&cleaner, Rdd(1), ())]));
    cleaner.on_sweep(&owner, |_| panic!("a faulty sweeper"));
    cleaner.on_sweep(&owner, |held| held.lock().clear());
    assert_eq!(heard_when_idle(&cleaner, &heard), []);
    cleaner.sweep();
    assert_eq!(heard_when_idle(&cleaner, &heard), [Rdd(1)]);
}

#[test]
fn sweeps_recur_until_their_owner_goes() {
    let periodic_interval = Duration::from_millis(1);
    let (cleaner, _) =
        start_with(CleanerSettings { periodic_interval, ..Default::default() }, Vec::new());
    let (tell, sweeps) = channel();
    let owner = Arc::new(tell);
    cleaner.on_sweep(&owner, |tell: &Sender<()>| tell.send(()).unwrap());
    assert_eq!(sweeps.iter().take(3).count(), 3);
    drop(owner);
    sweeps.iter().for_each(drop);
}

#[test]
fn any_interval_but_zero_is_accepted() {
    let every = |periodic_interval| CleanerSettings { periodic_interval, ..Default::default() };
    let refusal = ContextCleaner::start(every(Duration::ZERO), Vec::new());
    assert!(matches!(refusal, Err(CleanerError::ZeroInterval)));

    let (cleaner, heard) = start_with(every(Duration::MAX), Vec::new());
    drop(holding(&cleaner, Rdd(1), ()));
    assert_eq!(heard_when_idle(&cleaner, &heard), [Rdd(1)]);
}
