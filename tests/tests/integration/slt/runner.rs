//! The runner itself, on scripts whose verdicts are known.

use std::fs;

use charcloth_tests::slt::{Report, Suite, Verdict};

use crate::support::builder_with;

const TABLE: &str = "statement ok\nCREATE TABLE t (x INT) AS VALUES (1), (NULL), (2)";

/// Makes Charcloth sort otherwise than plain DataFusion, as a fault might.
const NULLS_FIRST: (&str, &str) = ("datafusion.sql_parser.default_null_ordering", "nulls_first");

fn run(records: &[&str], settings: &[(&str, &str)]) -> Report {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("test_files")).unwrap();
    fs::write(folder.path().join("test_files/one.slt"), records.join("\n\n") + "\n").unwrap();
    let suite = Suite::new(folder.path());
    suite.run(&suite.files(), || builder_with(settings))
}

fn verdict(record: &str, settings: &[(&str, &str)]) -> Verdict {
    let report = run(&[TABLE, record], settings);
    assert_eq!(report.pass_plain(), 1, "{record}");
    assert_eq!(report.differences.is_empty(), report.count(Verdict::Differs) == 0);
    report.verdicts.into_keys().next().unwrap()
}

#[test]
fn only_records_that_plain_datafusion_passes_are_judged() {
    let records = [
        TABLE,
        "query I\nSELECT sum(x) FROM t\n----\n3",
        "query I\nSELECT sum(x) FROM t\n----\n4",
        "query R\nSELECT 1.0 / 3\n----\n0.333333333333",
        "query error Divide by zero\nSELECT 1 / (x - 1) FROM t",
        "query TT\nEXPLAIN SELECT x FROM t\n----\nanything",
    ];
    let report = run(&records, &[]);
    assert_eq!((report.queries, report.plans, report.pass_plain()), (5, 1, 3));
    assert_eq!((report.count(Verdict::Passes), report.read_a_cache), (3, 2));
}

#[test]
fn another_order_is_excused_only_among_ties() {
    let sorted = "(SELECT x FROM t ORDER BY x LIMIT 3)";
    for (sql, rows, expected) in [
        (format!("SELECT x FROM {sorted}"), "1\n2\nNULL", Verdict::LeftOpen),
        (format!("SELECT x FROM {sorted} LIMIT 1"), "1", Verdict::LeftOpen),
        ("SELECT x FROM t ORDER BY x".into(), "1\n2\nNULL", Verdict::Differs),
        ("SELECT x FROM t ORDER BY -x LIMIT 1 OFFSET 1".into(), "1", Verdict::Differs),
        ("SELECT x FROM (SELECT x FROM t ORDER BY x LIMIT 1)".into(), "1", Verdict::Differs),
    ] {
        assert_eq!(
            verdict(&format!("query I\n{sql}\n----\n{rows}"), &[NULLS_FIRST]),
            expected,
            "{sql}"
        );
    }
}

#[test]
fn another_type_or_a_missing_error_is_a_difference() {
    let decimals = ("datafusion.sql_parser.parse_float_as_decimal", "true");
    assert_eq!(verdict("query R\nSELECT 1.5\n----\n1.5", &[decimals]), Verdict::Differs);
    let mysql = ("datafusion.sql_parser.dialect", "mysql");
    assert_eq!(verdict("query error\nSELECT \"text\"", &[mysql]), Verdict::Differs);
}

#[test]
fn a_record_that_expects_a_fault_of_the_simplifier_is_told_apart() {
    let wrong =
        "query B\nSELECT TRY_CAST(x * 300 AS TINYINT) > 5::TINYINT FROM t WHERE x = 1\n----\ntrue";
    assert_eq!(verdict(wrong, &[]), Verdict::Corrected);
}

#[test]
fn files_are_written_only_in_the_sandbox_and_urls_are_skipped() {
    let outside = tempfile::tempdir().unwrap();
    let path = outside.path().join("t.csv");
    let path = path.display();
    let records = [
        TABLE,
        &format!("query I\nCOPY t TO 'file://{path}'\n----\n3"),
        &format!("query I\nCOPY t TO '{path}'\n----\n3"),
        &format!("statement ok\nCREATE EXTERNAL TABLE copy STORED AS CSV LOCATION '{path}'"),
        "query I\nSELECT sum(x) FROM copy\n----\n3",
    ];
    let report = run(&records, &[]);
    assert_eq!(
        (report.pass_plain(), report.count(Verdict::Passes), report.read_a_cache),
        (2, 2, 2)
    );
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
}

#[test]
fn settings_may_be_shown_otherwise_but_not_refused() {
    let schema = "statement ok\nSET datafusion.catalog.information_schema = true";
    let show = "query TT\nSHOW datafusion.execution.batch_size\n----\ndatafusion.execution.batch_size 8192";
    let report = run(&[schema, show], &[("datafusion.execution.batch_size", "7")]);
    assert_eq!((report.count(Verdict::OwnDialect), report.differences.len()), (1, 0));

    let quoted = "statement ok\nSET TIME ZONE = `+01:00`";
    let postgres = ("datafusion.sql_parser.dialect", "postgresql");
    assert_eq!(run(&[quoted], &[postgres]).differences.len(), 2);
}
