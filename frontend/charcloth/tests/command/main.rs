//! The `charcloth` command, run as its users run it.

#[cfg(target_os = "linux")]
mod cluster;
#[cfg(unix)]
mod errors;
#[cfg(unix)]
mod folders;
#[cfg(target_os = "linux")]
mod prompt;
mod s3;
mod tables;
mod ui;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Output, Stdio};

use tempfile::TempDir;

/// A folder to run the command in, which is also where it keeps its blocks.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    fn start(&self, arguments: &[&str]) -> Child {
        self.command("sql", arguments).spawn().unwrap()
    }

    fn command(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_charcloth"));
        command.arg(name).args(arguments);
        command
    }

    fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.0)
            .env("SPARK_CONF_DIR", self.0.path())
            .env("SPARK_EXECUTOR_DIRS", self.0.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn run(&self, arguments: &[&str], input: &str) -> Output {
        let mut child = self.start(arguments);
        // A command that refuses its arguments may be gone already.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap()
    }

    /// Standard output, from a run that must succeed without a word on standard error.
    fn print(&self, format: &str, arguments: &[&str], input: &str) -> String {
        let output = self.run(&[&["--format", format], arguments].concat(), input);
        assert_eq!(text(&output.stderr), "");
        assert!(output.status.success());
        text(&output.stdout)
    }

    /// Standard error, from a run that must fail without a result or a panic.
    fn error(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments, "");
        let message = text(&output.stderr);
        assert!(matches!(output.status.code(), Some(1 | 2)), "{message}");
        assert!(!message.contains("panicked"), "{message}");
        assert_eq!(text(&output.stdout), "");
        assert_eq!(self.scratch_folders(), 0);
        message
    }

    fn table(&self, path: &str) -> String {
        let table = format!("t={path}");
        self.print("csv", &["--table", &table], "SELECT * FROM t ORDER BY 1")
    }

    /// The folders of blocks and of spills.
    fn scratch_folders(&self) -> usize {
        let names = fs::read_dir(&self.0).unwrap().map(|e| e.unwrap().file_name());
        let is_scratch =
            |name: &str| name.starts_with("blockmgr-") || name.starts_with("datafusion-");
        names.filter(|name| is_scratch(&name.to_string_lossy())).count()
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

fn print(format: &str, input: &str) -> String {
    Folder::with(&[]).print(format, &[], input)
}

/// Sends statements to a running command, and waits for the first line that they print.
fn first_line(child: &mut Child, input: &str) -> String {
    writeln!(child.stdin.as_mut().unwrap(), "{input}").unwrap();
    let mut line = String::new();
    let mut stdout = BufReader::new(child.stdout.as_mut().unwrap());
    stdout.read_line(&mut line).unwrap();
    line
}

const CACHE_ON_DISK: &str =
    "CACHE TABLE t OPTIONS ('storageLevel' 'DISK_ONLY') AS SELECT * FROM range(1000);";

#[test]
fn statements_come_from_an_argument_a_file_or_standard_input() {
    let script = "SELECT 1 AS a; SELECT\n2 AS b";
    let folder = Folder::with(&[("script.sql", &format!("\u{feff}{script}"))]);
    let expected = "a\n1\nb\n2\n";
    assert_eq!(folder.print("csv", &["-c", script], ""), expected);
    assert_eq!(folder.print("csv", &["-f", "script.sql"], ""), expected);
    assert_eq!(folder.print("csv", &[], script), expected);
    assert!(folder.error(&["-f", "absent.sql"]).contains("absent.sql"));
}

#[test]
fn semicolons_in_strings_names_and_comments_end_nothing() {
    let script = "-- don't; stop\nSELECT 'é;''\n;' AS \"a;b\"; ;; /* ; /* ; */\n ; */\r\n\
                  SELECT $x$;$$;\n$x$ AS `c;`, E'\\';' AS d; -- the end;";
    let expected = "a;b\n\"é;'\n;\"\nc;,d\n\";$$;\n\",';\n";
    assert_eq!(print("csv", script), expected);
}

#[test]
fn an_unfinished_string_is_an_error() {
    let message = Folder::with(&[]).error(&["-c", "SELECT 'a;"]);
    assert!(message.contains("Unterminated string"), "{message}");
}

#[test]
fn a_statement_runs_before_the_input_ends() {
    let folder = Folder::with(&[]);
    let mut child = folder.start(&["--format", "json"]);
    assert_eq!(first_line(&mut child, "SELECT 1 AS a;"), "{\"a\":1}\n");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_script_stops_at_its_first_error() {
    let script = "SELECT 1 AS a; SELECT * FROM nowhere; SELECT 2 AS b;";
    let output = Folder::with(&[]).run(&["--format", "csv"], script);
    assert_eq!(text(&output.stdout), "a\n1\n");
    assert!(text(&output.stderr).contains("nowhere"));
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn only_queries_print_and_every_statement_is_timed() {
    let script = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2); CACHE TABLE t;
        COPY t TO 'copy.csv'; SET spark.sql.inMemoryColumnarStorage.batchSize=5;
        DELETE FROM t WHERE a = 2; SELECT * FROM t; SELECT * FROM t WHERE a > 5; DROP TABLE t";
    let folder = Folder::with(&[]);
    let output = folder.run(&["--format", "csv", "--timing"], script);
    let times = text(&output.stderr);
    assert_eq!(text(&output.stdout), "a\n1\na\n", "{times}");
    assert_eq!(times.lines().count(), 9);
    for line in times.lines() {
        let number = line.strip_prefix("time: ").unwrap().strip_suffix(" ms");
        assert!(number.unwrap().parse::<f64>().is_ok(), "{line}");
    }
    assert_eq!(folder.table("copy.csv"), "a\n1\n2\n");
}

#[test]
fn csv_tells_null_from_empty_text_and_quotes_what_it_must() {
    let sql = r#"SELECT NULL AS a, '' AS b, 'x,"y"' AS "c,d", [1, NULL] AS e"#;
    let expected = "a,b,\"c,d\",e\n,\"\",\"x,\"\"y\"\"\",\"[1, NULL]\"\n";
    assert_eq!(print("csv", sql), expected);
}

#[test]
fn a_table_has_a_heading_with_or_without_rows() {
    let sql = "SELECT NULL AS a; SELECT 1 AS b WHERE false";
    let expected = "+------+\n| a    |\n+------+\n| NULL |\n+------+\n+---+\n| b |\n+---+\n+---+\n";
    assert_eq!(print("table", sql), expected);
}

#[test]
fn a_long_table_loses_no_rows_between_its_pages() {
    let table = print("table", "SELECT 'row' AS a, value FROM range(20000)");
    assert_eq!(table.matches("| row |").count(), 20000);
}

#[test]
fn json_keeps_nulls_nan_and_maps_with_number_keys() {
    let sql = r#"SELECT NULL AS a, [1.5, 'NaN'::double, '-inf'::double] AS b, MAP {1: '"\'} AS c,
        MAP {'k': 2} AS d, {'x': 1.25::decimal(5, 2)} AS e"#;
    let expected =
        r#"{"a":null,"b":[1.5,"NaN","-inf"],"c":"{1: \"\\}","d":{"k":2},"e":{"x":1.25}}"#;
    assert_eq!(print("json", sql).trim_end(), expected);
}

#[test]
fn every_arrow_type_prints_in_every_format() {
    use std::sync::Arc;

    use charcloth::datafusion::arrow::array::{RecordBatch, new_null_array};
    use charcloth::datafusion::arrow::ipc::writer::FileWriter;

    let folder = Folder::with(&[]);
    let union = r#"Union(Dense, 0: ("i": Int32), 1: ("s": Utf8))"#.parse().unwrap();
    let batch = RecordBatch::try_from_iter([("u", Arc::new(new_null_array(&union, 1)) as _)]);
    let (batch, file) = (batch.unwrap(), folder.0.path().join("union.arrow"));
    let mut writer = FileWriter::try_new(fs::File::create(file).unwrap(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();

    let numbers = "Boolean;Int8;UInt64;Float16;Float32;Decimal32(5, 1);Decimal256(50, 2);Date32;\
        Date64;Timestamp(s, \"Europe/Paris\");Time64(ns);Duration(ms);Utf8View;LargeUtf8;Binary;\
        Dictionary(Int8, Int64);RunEndEncoded(\"run_ends\": non-null Int32, \"values\": Int64)";
    let lists = "LargeList(Int64);FixedSizeList(1 x Int64);ListView(Int64);LargeListView(Int64)";
    let others =
        "INTERVAL '1' MONTH, arrow_cast(X'01', 'FixedSizeBinary(1)'), {'a': MAP {1: 2}}, u";
    let casts = [("1", numbers), ("[1]", lists)].map(|(value, types)| {
        let casts = types.split(';').map(|t| format!("arrow_cast({value}, '{t}'), "));
        casts.collect::<String>()
    });
    let sql = format!("SELECT {}{others} FROM t", casts.concat());
    for (format, lines) in [("table", 5), ("csv", 2), ("json", 1)] {
        let printed = folder.print(format, &["--table", "t=union.arrow"], &sql);
        assert_eq!(printed.lines().count(), lines, "{printed}");
        assert!(printed.contains("1970-01-01T01:00:01+01:00"), "{printed}");
        assert!(!printed.contains("ERROR"), "{printed}");
    }
}

#[test]
fn repeated_column_names_survive() {
    let sql = "SELECT * FROM (SELECT 1 AS id, 2 AS n) a, (SELECT 3 AS id) b";
    assert_eq!(print("csv", sql), "id,n,id\n1,2,3\n");
    assert_eq!(print("json", sql), "{\"a.id\":1,\"n\":2,\"b.id\":3}\n");
    assert!(print("table", sql).contains("| id | n | id |"));
}

#[test]
fn a_closed_pipe_ends_an_endless_result_quietly() {
    for (format, first) in
        [("csv", "value\n"), ("json", "{\"value\":0}\n"), ("table", "+-------+\n")]
    {
        let folder = Folder::with(&[]);
        let mut child = folder.start(&["--format", format]);
        let script = format!("{CACHE_ON_DISK} SELECT * FROM range(1000000000000);");
        assert_eq!(first_line(&mut child, &script), first);
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!(text(&output.stderr), "");
        assert!(output.status.success());
        assert_eq!(folder.scratch_folders(), 0);
    }
}

#[cfg(unix)]
#[test]
fn a_signal_leaves_no_blocks_on_disk() {
    let idle = "SELECT 1;";
    let stuck_on_a_full_pipe = "SELECT * FROM range(1000000000000);";
    for (signal, status, query) in [("INT", 130, idle), ("TERM", 143, stuck_on_a_full_pipe)] {
        let folder = Folder::with(&[]);
        let mut child = folder.start(&["--format", "csv"]);
        first_line(&mut child, &format!("{CACHE_ON_DISK} {query}"));
        assert_eq!(folder.scratch_folders(), 2);
        let _open_input = child.stdin.take();
        let kill = format!("kill -{signal} {}", child.id());
        Command::new("sh").args(["-c", &kill]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert_eq!(folder.scratch_folders(), 0);
    }
}

#[test]
fn a_tables_format_comes_from_its_extension_in_any_case() {
    let folder =
        Folder::with(&[("t.TSV", "a\tb\n1\tx,y\n"), ("t.jsonl", "{\"a\": 1, \"b\": \"x,y\"}\n")]);
    let copies = [
        ("t.Parquet", "PARQUET"),
        ("t.arrow", "ARROW"),
        ("t.CSV.gz", "CSV OPTIONS ('format.compression' 'gzip')"),
        ("t.json.zst", "JSON OPTIONS ('format.compression' 'zstd')"),
    ];
    let script = copies.map(|(file, format)| format!("COPY t TO '{file}' STORED AS {format};"));
    folder.print("csv", &["--table", "t=t.TSV"], &script.concat());
    for file in copies.map(|(file, _)| file).iter().chain(&["t.jsonl"]) {
        assert_eq!(folder.table(file), "a,b\n1,\"x,y\"\n", "{file}");
    }
}

#[test]
fn a_table_is_a_folder_a_glob_or_a_file_with_any_name() {
    let folder = Folder::with(&[
        ("data/1.csv", "a\n1\n"),
        ("data/2.csv", "a\n2\n"),
        ("data/30.csv", "a\n30\n"),
        ("data/_SUCCESS", ""),
        ("it's [1] 100%20 #?.csv", "a\n4\n"),
    ]);
    assert_eq!(folder.table("data"), "a\n1\n2\n30\n");
    assert_eq!(folder.table("data/?.csv"), "a\n1\n2\n");
    assert_eq!(folder.table("data/../it's [1] 100%20 #?.csv"), "a\n4\n");
}

#[test]
fn late_rows_count_towards_a_text_files_types() {
    let csv = format!("a,b\n{}2.5,late\n", "1,\n".repeat(5000));
    let json = format!("{}{{\"a\": 2.5, \"b\": \"late\"}}", "{\"a\": 1}\n".repeat(5000));
    let folder = Folder::with(&[("t.csv", &csv), ("t.json", &json)]);
    for file in ["t.csv", "t.json"] {
        assert!(folder.table(file).ends_with("1.0,\n2.5,late\n"), "{file}");
    }
}

#[test]
fn a_table_that_cannot_be_read_is_an_error_that_says_why() {
    let folder = Folder::with(&[
        ("corrupt/part.parquet", "not Parquet at all"),
        ("corrupt.arrow", "not Arrow at all"),
        ("corrupt.csv.gz", "not gzip at all"),
        ("empty.parquet", ""),
        ("book.xlsx", "?"),
        ("ragged.csv", "a,b\n1,2,3\n"),
        ("swapped/1.csv", "a,b\n1,2\n"),
        ("swapped/2.csv", "b,a\n2,1\n"),
        ("mixed/1.csv", "a\n1\n"),
        ("mixed/2.json", "{\"a\": 1}\n"),
    ]);
    for (path, cause) in [
        ("absent.parquet", "no such file"),
        ("absent/*.csv", "no such file"),
        ("corrupt", "part.parquet"),
        ("corrupt.arrow", "corrupt.arrow"),
        ("corrupt.csv.gz", "gzip"),
        ("empty.parquet", "no data"),
        ("book.xlsx", "expected .parquet"),
        ("ragged.csv", "line 2: expected 2 fields, found 3"),
        ("swapped", "2.csv, line 1: the header differs"),
        ("mixed", "both .csv and .json"),
    ] {
        let message = folder.error(&["--table", &format!("t={path}")]);
        assert!(message.contains(path) && message.contains(cause), "{message}");
    }
}

#[test]
fn flags_override_spark_defaults() {
    let defaults = "charcloth.memory 1g\ncharcloth.cache.revalidate 5s\n\
                    spark.sql.defaultCacheStorageLevel DISK_ONLY\n";
    let flags = "--memory 64m --conf charcloth.cache.revalidate=never \
                 --conf datafusion.execution.batch_size=7";
    let flags: Vec<_> = flags.split(' ').collect();
    let folder = Folder::with(&[("spark-defaults.conf", defaults)]);
    let shown = folder.print("csv", &flags, "SET; SET datafusion.execution.batch_size");
    for pair in ["memory,64m", "revalidate,never", "Level,DISK_ONLY", "size,7"] {
        assert!(shown.contains(pair), "{shown}");
    }
}

#[test]
fn a_bad_flag_is_an_error_that_names_it() {
    for (flag, value, named) in [
        ("--memory", "lots", "charcloth.memory"),
        ("--conf", "charcloth.nothing=1", "charcloth.nothing"),
        ("--conf", "no_value", "KEY=VALUE"),
        ("--format", "xml", "table, csv, json"),
    ] {
        let message = Folder::with(&[]).error(&[flag, value]);
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn a_spark_setting_that_means_nothing_here_warns_once() {
    let flags = ["--conf", "spark.yarn.queue=a"];
    let output = Folder::with(&[]).run(&flags, "SET spark.yarn.queue=b");
    assert_eq!(text(&output.stderr).matches("spark.yarn.queue").count(), 1);
    assert_eq!(text(&output.stdout), "");
    assert!(output.status.success());
}

#[test]
fn partition_folders_are_columns_and_must_agree() {
    let folder = Folder::with(&[
        ("sales/year=2024/part.csv", "n\n1\n"),
        ("sales/year=2025/part.csv", "n\n2\n"),
        ("both/year=2024/part.csv", "n,year\n1,2024\n"),
        ("mixed/part.csv", "n\n1\n"),
        ("mixed/year=2025/part.csv", "n\n2\n"),
    ]);
    assert_eq!(folder.table("sales"), "n,year\n1,2024\n2,2025\n");
    assert_eq!(folder.table("both"), "n,year\n1,2024\n");
    let cached = "CACHE TABLE t; SELECT n FROM t WHERE year = '2025'";
    assert_eq!(folder.print("csv", &["--table", "t=sales"], cached), "n\n2\n");
    assert!(folder.error(&["--table", "t=mixed"]).contains("year=2025/part.csv is not in folders"));
}
