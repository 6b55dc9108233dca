//! Reading the lines of files.

use std::io::Write;
use std::num::NonZero;
use std::sync::Arc;
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;
use object_store::ObjectStore;
use object_store::memory::InMemory;
use url::Url;

use crate::support::*;

fn with_splits_of(bytes: u64) -> App {
    App::with_settings(|settings| settings.max_partition_bytes = NonZero::new(bytes).unwrap())
}

#[track_caller]
fn lines(app: &App, path: impl Into<String>) -> Vec<String> {
    app.text_file(path).collect().run()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Files that each hold their own name.
fn with_files(names: &[&str]) -> App {
    let app = App::new();
    for name in names {
        app.write(name, name);
    }
    app
}

#[test]
fn each_line_is_read_once_wherever_the_file_is_split() {
    let cases: [(&str, &[&str]); _] = [
        ("", &[]),
        ("\n", &[""]),
        ("one\ntwo\nsix\n", &["one", "two", "six"]),
        ("no\nfinal", &["no", "final"]),
        ("\n\na\n\n\nb\n\n", &["", "", "a", "", "", "b", ""]),
        ("a\r\n\r\nbc\r\nd", &["a", "", "bc", "d"]),
        ("a\rb\r\rc\r\r\nd\n\re\r", &["a", "b", "", "c", "", "d", "", "e"]),
        ("a\na longer line\nb", &["a", "a longer line", "b"]),
        ("é\n日本\n🔥", &["é", "日本", "🔥"]),
        ("\u{feff}", &[]),
        ("\u{feff}a\n\u{feff}b", &["a", "\u{feff}b"]),
        ("\u{feff}\u{feff}a", &["\u{feff}a"]),
    ];
    for split in 1..=17 {
        let app = with_splits_of(split);
        for (text, expected) in cases {
            let rdd = app.text_file(app.write("text", text));
            assert_eq!(rdd.collect().run(), expected, "{text:?} in splits of {split}");
            assert_eq!(rdd.num_partitions().run(), text.len().div_ceil(split as usize));
        }
    }
}

#[test]
fn a_line_may_run_on_for_many_requests_past_its_split() {
    let app = with_splits_of(50_000);
    let long = "x".repeat(400_000);
    assert_eq!(lines(&app, app.write("text", format!("a\n{long}\nb"))), ["a", &long, "b"]);
}

#[test]
fn a_gzip_file_is_one_partition_of_all_its_members() {
    let app = with_splits_of(4);
    let rdd = app.text_file(app.write("log.GZ", [gzip("\u{feff}a\r\nb"), gzip("c\nd\n")].concat()));
    assert_eq!(rdd.collect_partitions().run(), [["a", "bc", "d"]]);
}

#[test]
fn a_gzip_file_that_is_cut_short_is_an_error_that_names_it() {
    let app = App::new();
    let whole = gzip("a\nb\n");
    for content in [&whole[..whole.len() - 4], b"plain text, and no gzip\n"] {
        let path = app.write("log.gz", content);
        assert!(matches!(cause(app.text_file(&path).count()), RddError::File(at, _) if at == path));
    }
}

#[test]
fn a_folder_is_read_in_order_without_its_hidden_files() {
    let app = with_files(&["_in/b", "_in/a", "_in/c/d", "_in/_SUCCESS", "_in/.crc", "_in/_tmp/e"]);
    for folder in ["_in", "_in/"] {
        assert_eq!(lines(&app, app.path(folder)), ["_in/a", "_in/b", "_in/c/d"]);
    }
    assert_eq!(lines(&app, app.path("_in/_SUCCESS")), ["_in/_SUCCESS"]);
}

#[test]
fn a_glob_matches_files_and_folders_a_level_at_a_time() {
    let app = with_files(&["a1/x.log", "a1/y.txt", "a1/_z.log", "a2/x.log", "a3", "b/c/x.log"]);
    let cases: [(&str, &[&str]); _] = [
        ("a1/*.log", &["a1/x.log"]),
        ("*/x.log", &["a1/x.log", "a2/x.log"]),
        ("a?", &["a1/x.log", "a1/y.txt", "a2/x.log", "a3"]),
        ("a[!1]/*", &["a2/x.log"]),
        ("*/*/*", &["b/c/x.log"]),
        ("a1/_*", &["a1/_z.log"]),
    ];
    for (glob, expected) in cases {
        assert_eq!(lines(&app, app.path(glob)), expected, "{glob}");
    }
    for glob in ["**/x.log", "a[1"] {
        assert!(matches!(app.text_file(app.path(glob)).count().error(), RddError::Path(..)));
    }
}

#[test]
fn odd_letters_in_names_are_only_letters() {
    for name in ["a b", "100%", "a%20b", "a%2Fb", "a#b", "a[1]", "a[", "what?", "é", "a+b&c=d"] {
        let file = format!("{name}/{name}.txt");
        let app = with_files(&[&file]);
        for path in [&file, name, "", "*/*.txt"] {
            assert_eq!(lines(&app, app.path(path)), [&*file], "{path}");
        }
        let url = Url::from_file_path(app.path(&file)).unwrap();
        assert_eq!(lines(&app, url), [&*file]);
    }
}

#[test]
fn a_path_may_be_relative_or_go_up() {
    let app = with_files(&["a/b/file", "c/file"]);
    assert_eq!(lines(&app, app.path("a/b/../.././c/file")), ["c/file"]);
    let up = "../".repeat(env::current_dir().unwrap().components().count());
    assert_eq!(lines(&app, format!("./{up}{}", app.path("c/*"))), ["c/file"]);
}

#[test]
fn a_file_url_names_no_other_host() {
    let app = with_files(&["file"]);
    let path = app.path("file");
    assert_eq!(lines(&app, format!("file://localhost{path}")), ["file"]);
    // With a slash too few, the first folder is taken for a host.
    let error = app.text_file(format!("file://data{path}")).count().error();
    assert!(matches!(error, RddError::Path(..)), "{error}");
}

#[test]
fn other_urls_go_to_the_store_that_is_given_for_them() {
    struct Bucket(Arc<InMemory>);

    impl ObjectStores for Bucket {
        fn store(&self, _: &Url) -> Result<Arc<dyn ObjectStore>, BoxError> {
            Ok(self.0.clone())
        }
    }

    let stores = Arc::new(Bucket(Arc::default()));
    let app = App::with(|setup| Setup { context: setup.context.object_stores(stores), ..setup });
    app.range(0..3, 2).save_as_text_file("memory://bucket/out").run();
    assert_eq!(lines(&app, "memory://bucket/o*"), ["0", "1", "2"]);
    assert_says(App::new().text_file("memory://bucket/out").count().error(), "no store");
}

#[test]
fn a_line_that_is_not_utf8_is_an_error_that_says_where() {
    let app = with_splits_of(4);
    let path = app.write("latin1", b"one\ntwo\ncaf\xe9\n");
    assert!(matches!(cause(app.text_file(&path).count()), RddError::NotText(at, 8) if at == path));
}

#[test]
fn files_are_listed_by_the_first_job_that_finds_some() {
    let app = App::new();
    for name in ["logs", "*.txt"] {
        let error = app.text_file(app.path(name)).count().error();
        assert!(matches!(error, RddError::NoFiles(path) if path == app.path(name)));
    }
    let rdd = app.text_file(app.path("logs"));
    assert_eq!(rdd.name(), Some(app.path("logs")));
    rdd.count().error();
    app.write("logs/1", "first");
    assert_eq!(rdd.collect().run(), ["first"]);
    app.write("logs/2", "second");
    assert_eq!(rdd.collect().run(), ["first"]);
}

#[test]
fn a_file_that_changes_after_it_was_listed_is_an_error_unless_it_is_cached() {
    let app = with_splits_of(2);
    for (name, content) in [("text", b"a\nb\n".to_vec()), ("text.gz", gzip("a\nb\n"))] {
        for later in [Some("a\nb\nc\n"), Some(""), None] {
            let path = app.write(name, &content);
            let rdd = app.text_file(&path).cache();
            rdd.count().run();
            later.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
            assert_eq!(rdd.collect().run(), ["a", "b"]);
            app.evict_all();
            assert!(matches!(cause(rdd.count()), RddError::SourceChanged(at) if at == path));
        }
    }
}
