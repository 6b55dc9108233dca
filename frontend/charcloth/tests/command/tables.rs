//! `--table`'s options, and its warnings.

use super::{Folder, text};

#[test]
fn each_table_has_its_own_options() {
    let folder = Folder::with(&[("t.txt", "a:b\n1:-\n"), ("u.csv", "-\n")]);
    let tables = "--table t=t.txt format=csv delimiter=: null_value=- --table u=u.csv header=false";
    let tables: Vec<_> = tables.split(' ').collect();
    assert_eq!(folder.print("csv", &tables, "SELECT * FROM t, u"), "a,b,column_1\n1,,-\n");
    assert!(folder.error(&["--table", "u=u.csv", "heder=false"]).contains("no option heder"));
}

#[test]
fn a_doubtful_reading_gets_a_warning_that_the_option_in_it_ends() {
    for (csv, warning, option) in [
        ("Sales\na,b,c\n1,2,3\n", "line 2 is taken for the header", "skip_rows=1"),
        ("1,2\n3,4\n", "the header looks like data", "header=false"),
        ("a,b;c\nx,y;z\n", "is taken for the delimiter", "delimiter=;"),
        ("a\n1;x\n2;y\n", "it is one column; to split it at ';'", "delimiter=,"),
        ("a,b\n1,2\n,\n", "rows of only delimiters are left out", "skip_empty_rows=false"),
        ("a\n1\n2\n?\n", "the column a is text, because of \"?\"", "null_value=?"),
        ("a,b\nNA,NA\n1,x\n", "the column b keeps NA as text", "null_value=NA"),
        ("a\n\"1,234\"\n", "the column a is text, for its numbers' marks", "decimal=."),
        ("a;b\n1.234;x\n", "the column a is read with decimal points", "decimal=,"),
        ("a\n31/01/2024\n", "to read \"31/01/2024\" as a date", "date_format=%d/%m/%Y"),
    ] {
        let folder = Folder::with(&[("t.csv", csv)]);
        let output = folder.run(&["--table", "t=t.csv"], "");
        let (message, (key, _)) = (text(&output.stderr), option.split_once('=').unwrap());
        assert!(output.status.success() && message.lines().count() == 1, "{message}");
        assert!(message.contains(warning) && message.contains(key), "{message}");
        folder.print("csv", &["--table", "t=t.csv", option], "SELECT * FROM t");
    }
}

#[test]
fn totals_and_units_get_a_warning() {
    let folder = Folder::with(&[("t.csv", "a,b,c\nx,$1,2 kg\nTotal,$1,2 kg\n")]);
    let message = text(&folder.run(&["--table", "t=t.csv"], "").stderr);
    for warning in ["t.csv: a row of totals", "\"$1\" has a unit", "\"2 kg\" has a unit"] {
        assert!(message.contains(warning), "{message}");
    }
}
