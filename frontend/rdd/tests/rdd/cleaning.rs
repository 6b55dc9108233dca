//! What goes when its last handle does.

use std::fs;

use crate::support::*;

fn untracked() -> App {
    App::with(|mut setup| {
        setup.cleaner.reference_tracking = false;
        setup
    })
}

/// Runs a job that makes one of everything that is cleaned, and gives its last RDD.
fn one_of_everything(app: &App) -> Rdd<i64> {
    let (seen, step) = (app.accumulator(0), app.broadcast(1_i64).run());
    let saved = app.range(0..10, 2);
    saved.checkpoint().run();
    let all = saved.union(&app.receive(futures::stream::iter(10..20)).run());
    let stepped = counting(&all, &seen).map_with(&step, |step, n| n + step);
    let last = stepped.persist(StorageLevel::DISK_ONLY).unwrap().repartition(2);
    assert_eq!(sorted(&last), numbers(1..21));
    last
}

#[test]
fn nothing_is_cleaned_while_a_descendant_lives_and_everything_once_it_goes() {
    let app = App::new();
    let last = one_of_everything(&app);
    let stored = (app.blocks(), app.files());
    assert_eq!(app.clean(), []);
    assert_eq!((app.blocks(), app.files()), stored);

    drop(last);
    let heard = app.clean().iter().map(|what| format!("{what:?}")).sorted().collect_vec();
    let kinds = heard.iter().filter_map(|what| what.split('(').next()).collect_vec();
    assert_eq!(kinds, ["Accumulator", "Broadcast", "Checkpoint", "Rdd", "Shuffle", "Stream"]);
    app.assert_empty();
}

#[test]
fn each_thing_is_cleaned_once_under_its_id_when_its_last_clone_goes() {
    fn check<H: Clone>(app: &App, what: Cleaned, handle: H) {
        drop(handle.clone());
        assert_eq!(app.clean(), []);
        drop(handle);
        assert_eq!(app.clean(), [what]);
        app.assert_empty();
    }

    let app = App::new();
    let cached = app.range(0..9, 2).cache();
    cached.unpersist();
    cached.cache().count().run();
    check(&app, Cleaned::Rdd(cached.id()), cached);
    let shuffled = app.range(0..9, 2).repartition(2);
    shuffled.count().run();
    check(&app, Cleaned::Shuffle(shuffled.id()), shuffled);
    let broadcast = app.broadcast_serialized_only(7_i64).run();
    assert_eq!(*broadcast.value().unwrap(), 7);
    check(&app, Cleaned::Broadcast(broadcast.id()), broadcast);
    let accumulator = app.accumulator(0_u64);
    check(&app, Cleaned::Accumulator(accumulator.id()), accumulator);
}

#[test]
fn a_job_keeps_its_rdd_until_it_ends_and_no_longer() {
    let app = App::new();
    let rdd = app.range(0..9, 2).cache();
    rdd.count().run();
    let (id, mut job) = (rdd.id(), rdd.count());
    drop(rdd);
    assert_eq!((app.clean(), app.blocks().len()), (vec![], 2));
    assert_eq!((&mut job).run(), 9);
    assert_eq!(app.clean(), [Cleaned::Rdd(id)]);
}

#[test]
fn a_cancelled_shuffle_is_cleaned_after_its_last_task() {
    let (app, gate) = (App::new(), Gate::default());
    let held = gate.clone();
    let rdd = app.range(0..1, 1).map_partitions::<i64>(move |_, _| held.pass());
    let job = start(rdd.repartition(2).count());
    gate.wait_for(1);
    drop(job);
    assert_eq!(app.clean(), []);
    gate.open();
    app.wait_for_cancelled_tasks();
    app.assert_empty();
}

#[test]
fn an_rdd_whose_blocks_and_shuffle_were_removed_gives_the_same_answer() {
    let app = App::new();
    let rdd = app.range(0..99, 3).repartition(2).cache();
    let expected = rdd.collect_partitions().run();
    let master = app.block_manager().master();
    master.remove_rdd(rdd.id()).run();
    master.discard_shuffle(rdd.id()).run();
    assert_eq!(app.blocks(), []);
    assert_eq!(rdd.collect_partitions().run(), expected);
}

#[test]
fn cleaning_carries_on_after_a_checkpoint_that_cannot_be_deleted() {
    let app = App::new();
    let (saved, cached) = (app.range(0..9, 1), app.range(0..9, 1).cache());
    saved.checkpoint().run();
    cached.count().run();
    let file = app.files().pop().unwrap();
    fs::remove_file(&file).unwrap();
    fs::create_dir(&file).unwrap();
    let id = cached.id();
    drop((saved, cached));
    assert_eq!((app.clean(), app.blocks()), (vec![Cleaned::Rdd(id)], vec![]));
}

#[test]
fn without_reference_tracking_dropping_a_handle_frees_nothing() {
    let app = untracked();
    let last = one_of_everything(&app);
    let stored = (app.blocks(), app.files());
    drop(last);
    assert_eq!(app.clean(), []);
    assert_eq!((app.blocks(), app.files()), stored);
}

#[test]
fn folders_and_checkpoints_go_with_the_applications_last_handle() {
    for app in [App::new(), untracked()] {
        let last = one_of_everything(&app);
        let App { ctx, dir, .. } = app;
        drop(ctx);
        let folders = || {
            let entries = fs::read_dir(dir.path()).unwrap();
            let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
            names.filter(|name| name.starts_with("blockmgr-")).count()
        };
        assert_eq!((last.count().run(), folders()), (20, 1));
        drop(last);
        assert_eq!((files_under(dir.path()), folders()), (vec![], 0));
    }
}

#[test]
fn hundreds_of_rounds_leave_nothing_behind() {
    let app = App::with_memory(16 << 10);
    for (round, level) in (0..300).zip(levels().cycle()) {
        let offset = app.broadcast(round).run();
        let pairs = app.pairs(300, 5, 2).map_with(&offset, |offset, &(key, n)| (key + offset, n));
        let sums = pairs.persist(level).unwrap().reduce_by_key(|a, b| a + b).cache();
        assert_eq!(sorted(&sums.keys()), numbers(round..round + 5));
    }
    assert_eq!(app.clean().len(), 300 * 4);
    app.assert_empty();
}
