//! Writing lines to files.

use std::fs;

use crate::support::*;

fn names(app: &App) -> Vec<String> {
    app.files().iter().map(|file| file.file_name().unwrap().to_str().unwrap().to_owned()).collect()
}

#[test]
fn each_partition_is_saved_as_a_file_and_read_back_in_order() {
    let app = App::new();
    let folder = app.path("new/100% [of] it");
    app.range(0..2, 3).save_as_text_file(&folder).run();
    assert_eq!(names(&app), ["_SUCCESS", "part-00000", "part-00001", "part-00002"]);
    let contents = app.files().iter().map(|file| fs::read_to_string(file).unwrap()).collect_vec();
    assert_eq!(contents, ["", "", "0\n", "1\n"]);
    assert_eq!(app.text_file(folder).collect().run(), ["0", "1"]);
}

/// Enough text for an upload in several parts.
fn long_lines(rdd: &Rdd<i64>) -> Rdd<String> {
    rdd.map(|n| n.to_string() + &"x".repeat(1 << 20))
}

#[test]
fn a_retry_saves_each_line_of_a_large_partition_once() {
    let app = App::new();
    let rdd = long_lines(&failing_at(&app.range(0..13, 1), 12, 1));
    rdd.save_as_text_file(app.path("out")).run();
    assert_eq!(names(&app), ["_SUCCESS", "part-00000"]);
    assert!(app.text_file(app.path("out")).collect().run() == rdd.collect().run());
}

#[test]
fn an_rdd_of_no_partitions_is_read_back_as_one() {
    let app = App::new();
    app.text_file(app.write("empty", "")).save_as_text_file(app.path("out")).run();
    assert_eq!(app.text_file(app.path("out")).num_partitions().run(), 0);
}

#[test]
fn nothing_is_saved_over_a_file_or_a_folder_that_has_one() {
    let app = App::new();
    app.write("out/.keep", "mine");
    for path in [app.path("out"), app.path("out/.keep")] {
        let error = app.range(0..2, 1).save_as_text_file(&path).error();
        assert!(matches!(error, RddError::OutputExists(at) if at == path));
    }
    assert_eq!(names(&app), [".keep"]);
}

#[test]
fn a_failed_save_leaves_no_file_and_can_be_run_again() {
    let app = App::new();
    let rdd = long_lines(&failing_at(&app.range(0..1, 1).union(&app.range(1..14, 1)), 13, 4));
    assert_says(rdd.save_as_text_file(app.path("out")).error(), "flaky");
    assert_eq!(names(&app), [""; 0]);
    rdd.save_as_text_file(app.path("out")).run();
    assert_eq!(names(&app), ["_SUCCESS", "part-00000", "part-00001"]);
}

#[test]
fn a_cancelled_save_leaves_no_file() {
    let app = App::with_settings(|settings| settings.cores = 1.try_into().unwrap());
    let gate = Gate::default();
    let rdd = app.range(0..2, 2).union(&gate.before(&app.range(2..3, 1)));
    let (save, handle) = futures::future::abortable(rdd.save_as_text_file(app.path("out")));
    let saving = std::thread::spawn(|| block_on(save));
    gate.wait_for(1);
    assert_eq!(names(&app), ["part-00000", "part-00001"]);
    handle.abort();
    saving.join().unwrap().unwrap_err();
    gate.open();
    app.wait_for_cancelled_tasks();
    assert_eq!(names(&app), [""; 0]);
}
