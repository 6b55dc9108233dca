//! What the command says of a bad statement, and of itself.

use std::io::Write;

use charcloth::dataset::MAX_STATEMENT_BYTES;

use super::{Folder, print, text};

#[test]
fn an_error_points_at_its_place_in_the_script() {
    let long = format!("SELECT {} nope, {}", "1 + ".repeat(40), "1 + ".repeat(40) + "1");
    let window = format!("line 1: {} nope, {}", &"1 + ".repeat(15)[1..], "1 + ".repeat(13) + "1");
    for (script, message, line, marked) in [
        (
            "\n\nCLEAR CACHE;\n-- why;\nSELECT 1,\n  nope;",
            "No field named nope",
            "line 6:   nope",
            (10, 4),
        ),
        ("SELECT * FROM nowhere", "not found", "line 1: SELECT * FROM nowhere", (22, 7)),
        ("SELECT '日本',\tabz(1)", "Did you mean", "line 1: SELECT '日本', abz(1)", (23, 3)),
        ("CLEAR CACHE;\nCACHE TABEL t", "found: TABEL\n", "line 2: CACHE TABEL t", (14, 1)),
        ("SELECT 1 +;", "error: Expected: an expression", "line 1: SELECT 1 +", (18, 1)),
        ("SELECT 'a", "error: Unterminated string literal\n", "line 1: SELECT 'a", (15, 1)),
        (&long, "No field named nope", &window, (68, 4)),
    ] {
        let error = Folder::with(&[]).error(&["-c", script]);
        let place = format!("\n{line}\n{}{}\n", " ".repeat(marked.0), "^".repeat(marked.1));
        assert!(error.contains(message) && error.ends_with(&place), "{error}");
    }
}

#[test]
fn deep_subqueries_are_an_error_that_names_the_setting() {
    for levels in [30, 3000] {
        let sql = format!("{}SELECT 1{}", "FROM (".repeat(levels), ")".repeat(levels));
        let error = Folder::with(&[]).error(&["-c", &sql]);
        assert!(error.ends_with("raise datafusion.sql_parser.recursion_limit\n"), "{error}");
    }
}

#[test]
fn a_statement_that_is_too_long_is_refused_before_it_ends() {
    let folder = Folder::with(&[]);
    let mut child = folder.start(&[]);
    let mut open_input = child.stdin.take().unwrap();
    writeln!(open_input, "SELECT '{}", "a".repeat(MAX_STATEMENT_BYTES)).unwrap();
    let error = text(&child.wait_with_output().unwrap().stderr);
    assert!(error.starts_with("error: the statement has more than 8388608 bytes; "), "{error}");
}

#[test]
fn a_statement_with_a_semicolon_on_each_of_many_lines_is_one_statement() {
    let values = vec!["('a;\nb;')"; 10_000].join(",\n");
    let script = format!("SELECT count(*) AS n FROM (VALUES {values}); SELECT 1 AS m;");
    assert_eq!(print("csv", &script), "n\n10000\nm\n1\n");
}

#[test]
fn the_examples_in_the_help_run() {
    let folder = Folder::with(&[("sales/1.csv", "a\n1\n"), ("report.sql", "SELECT * FROM sales")]);
    folder.print("csv", &["-c", "COPY (SELECT 1 AS a) TO 'sales.parquet'"], "");
    let help = text(&folder.run(&["--help"], "").stdout);
    let examples = help.lines().filter_map(|line| line.trim().strip_prefix("charcloth sql "));
    assert!(examples.clone().count() >= 4, "{help}");
    for example in examples {
        let line = format!("\"$0\" sql {example}");
        let mut shell = folder.program("sh");
        let output = shell.args(["-c", &line, env!("CARGO_BIN_EXE_charcloth")]).output().unwrap();
        assert!(output.status.success(), "{example}: {}", text(&output.stderr));
    }
}
