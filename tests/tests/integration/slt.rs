//! DataFusion's own sqllogictest files, with every table cached.

mod runner;

use std::env;
use std::path::Path;

use charcloth_tests::slt::Suite;

use crate::support::builder_with;

/// Those that read a cache most often for their time, and in the most ways.
const QUICK: [&str; 14] = [
    "aggregates_topk.slt",
    "binary.slt",
    "ddl.slt",
    "dictionary.slt",
    "dml_update.slt",
    "functional_dependencies.slt",
    "in_list.slt",
    "insert_to_external.slt",
    "join_only.slt",
    "limit.slt",
    "order.slt",
    "predicates.slt",
    "sort_merge_join_spill.slt",
    "union.slt",
];

/// Gives the number of queries that read a cache.
fn check(suite: &Suite, files: &[impl AsRef<Path> + Sync]) -> usize {
    let report = suite.run(files, || builder_with(&[]));
    println!("{report}");
    assert!(report.differences.is_empty(), "{} differences", report.differences.len());
    report.read_a_cache
}

#[test]
fn some_of_datafusions_tests_pass_cached() {
    assert!(check(&Suite::of_datafusion(), &QUICK) > 350);
}

#[test]
#[ignore = "takes minutes"]
fn all_of_datafusions_tests_pass_cached() {
    let suite = Suite::of_datafusion();
    let mut files = suite.files();
    if let Ok(part) = env::var("CHARCLOTH_SLT") {
        files.retain(|file| file.to_string_lossy().contains(&part));
        assert!(!files.is_empty(), "no file has '{part}' in its name");
        check(&suite, &files);
    } else {
        assert!(check(&suite, &files) > 4500);
    }
}
