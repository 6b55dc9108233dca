//! Files that stand in for a lineage.

use std::fs;

use crate::support::*;

#[test]
fn a_checkpoint_cuts_the_lineage_and_lets_the_ancestors_go() {
    let app = App::with_memory(1 << 20);
    let (source, computed) = watch(&app.pairs(5000, 2, 2));
    let rdd = source.cache().partition_by(3);
    let (expected, descendant) = (rdd.collect_partitions().run(), rdd.values());
    let source_id = source.id();
    drop(source);
    assert!(!rdd.is_checkpointed());

    rdd.checkpoint().run();
    assert!(rdd.is_checkpointed());
    // The cleaner does not wait for a shuffle, so the two come in either order.
    let ancestors = [Cleaned::Rdd(source_id), Cleaned::Shuffle(rdd.id())];
    assert_eq!(app.clean().into_iter().counts(), ancestors.into_iter().counts());
    assert_eq!((app.blocks(), app.files().len()), (vec![], 3));
    assert_eq!(rdd.to_debug_string().run().lines().count(), 2);
    assert_eq!(rdd.partitioning(), Some(3.into()));
    assert_eq!(rdd.collect_partitions().run(), expected);
    assert_eq!(descendant.count().run(), 5000);
    assert_eq!(computed.take_sorted(), [0, 1]);
}

#[test]
fn the_files_are_written_once_and_go_with_the_last_descendant() {
    let app = App::new();
    let rdd = app.range(0..9, 2);
    rdd.checkpoint().run();
    let files = app.files();
    rdd.checkpoint().run();
    let (id, descendant) = (rdd.id(), rdd.map(|n| n + 1));
    drop(rdd);
    assert_eq!((app.clean(), app.files()), (vec![], files));
    drop(descendant);
    assert_eq!(app.clean(), [Cleaned::Checkpoint(id)]);
    app.assert_empty();
}

#[test]
fn two_checkpoints_at_once_leave_one_set_of_files() {
    let (app, gate) = (App::new(), Gate::default());
    let rdd = gate.before(&app.range(0..9, 1));
    let jobs = [(); 2].map(|()| start(rdd.checkpoint()));
    gate.open();
    jobs.into_iter().for_each(Run::run);
    app.clean();
    assert_eq!((app.files().len(), rdd.collect().run()), (1, numbers(0..9)));
}

#[test]
fn an_evicted_partition_is_read_from_the_checkpoint() {
    let app = App::new();
    let (rdd, computed) = watch(&app.range(0..9, 2));
    rdd.cache().checkpoint().run();
    app.evict_all();
    assert_eq!(rdd.collect().run(), numbers(0..9));
    assert_eq!((computed.take_sorted(), app.cached(&rdd)), (vec![0, 1], vec![0, 1]));
}

#[test]
fn a_failed_checkpoint_leaves_no_file_and_keeps_the_lineage() {
    let app = App::new();
    let rdd = failing_at(&app.range(0..9, 9), 8, 4);
    assert_says(rdd.checkpoint().error(), "flaky");
    app.assert_empty();
    assert!(!rdd.is_checkpointed());
    assert_eq!(rdd.count().run(), 9);
}

#[test]
fn a_checkpoint_needs_a_folder() {
    let app = App::with_settings(|settings| settings.checkpoint_dir = None);
    assert!(matches!(app.range(0..1, 1).checkpoint().error(), RddError::NoCheckpointFolder));
}

#[test]
fn a_damaged_checkpoint_is_an_error_that_names_its_file() {
    let app = App::new();
    let rdd = app.range(0..100, 1);
    rdd.checkpoint().run();
    let file = app.files().pop().unwrap();
    let assert_fails = || assert_says(cause(rdd.collect()), file.to_str().unwrap());
    flip_a_bit(&file, |size| size / 2);
    assert_says(cause(rdd.collect()), "corrupt");
    assert_fails();
    fs::write(&file, "short").unwrap();
    assert_fails();
    fs::remove_file(&file).unwrap();
    assert_fails();
}

#[cfg(unix)]
#[test]
fn the_files_and_the_folder_that_is_made_for_them_are_private() {
    use std::os::unix::fs::PermissionsExt;

    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    for scheme in ["", "file://"] {
        let app = App::with_settings(|settings| {
            settings.checkpoint_dir.as_mut().unwrap().insert_str(0, scheme)
        });
        let rdd = app.range(0..9, 2);
        rdd.checkpoint().run();
        let modes = app.files().into_iter().map(|file| (mode(file.parent().unwrap()), mode(&file)));
        assert_eq!(Vec::from_iter(modes), [(0o700, 0o600); 2]);
        assert_eq!(rdd.collect().run(), numbers(0..9));
    }
}
