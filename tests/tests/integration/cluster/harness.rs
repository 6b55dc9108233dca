//! The harness's checks, with every table cached on two executors.

use std::path::Path;
use std::{env, thread};

use charcloth::{Context, ContextBuilder};
use charcloth_tests::queries;
use charcloth_tests::slt::Suite;

use super::in_test;

/// An executor gets no further than this.
fn clusters() -> impl Fn() -> ContextBuilder + Sync {
    let test = thread::current().name().unwrap().to_owned();
    let builder =
        move || in_test(&test, Context::builder(), 2).set("charcloth.shuffle.driverRows", "0");
    if env::var_os("CHARCLOTH_DRIVER").is_some() {
        futures::executor::block_on(builder().build()).unwrap();
    }
    builder
}

fn check(builder: impl Fn() -> ContextBuilder + Sync, files: &[impl AsRef<Path> + Sync]) -> usize {
    let report = Suite::of_datafusion().run(files, builder);
    println!("{report}");
    assert!(report.differences.is_empty(), "{} differences", report.differences.len());
    report.read_a_cache
}

#[test]
fn some_of_datafusions_tests_pass() {
    assert!(check(clusters(), &["dictionary.slt", "order.slt", "union.slt"]) > 75);
}

#[test]
#[ignore = "takes minutes"]
fn all_of_datafusions_tests_pass() {
    let (builder, part) = (clusters(), env::var("CHARCLOTH_SLT").unwrap_or_default());
    let mut files = Suite::of_datafusion().files();
    files.retain(|file| file.to_string_lossy().contains(&part));
    assert!(check(builder, &files) > 0);
}

#[test]
fn generated_queries_agree_with_the_oracle() {
    let counts = queries::check(6, clusters());
    println!("{counts}");
    assert!(counts.cached > 0);
}
